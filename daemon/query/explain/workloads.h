/* What is done to the workloads of a history once its samples are read. */
#pragma once

#include "query/explain/history.h"

/* Joins those that took over from each other, puts the costliest first, and orders their hits. */
void workloads_rank(struct history *history);

/* Gives a workload the hits that its heap blocks come to. */
void workload_weigh_blocks(const struct history *history, struct workload *workload);
void workload_free(struct workload *workload);

/* Its unit if that is a service, else "". Scopes, such as a login's or a container's, have another name each
 * time. */
const char *workload_service_of(const struct stored_thread *thread);
