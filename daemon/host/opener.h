/* The opener is a process that keeps its creator's privilege, and performs the requests that touch other
 * processes' files. Any of those may be on a file system that has stopped answering, and a thread that waits
 * for one cannot always be killed. So the opener has a thread for each request in progress, its callers wait
 * only for a moment, and nobody waits for it to end. It ends when its creator does. */
#pragma once

#include "base/error.h"
#include "host/request.h"

/* Call it before starting threads. From then on channel_submit() passes such requests to the opener. */
int opener_start(struct error *error);

/* In the new process: serves each socket that arrives on control, until that is closed. */
_Noreturn void opener_run(int control);

bool opener_is_started(void);
bool opener_takes(enum host_operation operation);

/* Fails with -ETIMEDOUT if the answer takes too long, and at once while a like request is still overdue. */
int opener_submit(const struct host_request *request);
