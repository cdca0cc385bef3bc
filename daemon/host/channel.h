/* How an unprivileged child gets its requests performed: one message out and one back, on a SOCK_SEQPACKET
 * socket, each with at most one descriptor. */
#pragma once

#include "host/request.h"

/* In the child: from now on channel_submit() asks the parent. Call it before starting threads. */
void channel_use(int socket);

/* Has the request performed, here if there is no parent. Any thread may call. */
int channel_submit(const struct host_request *request);

/* In the parent: answers one request with perform, which is given only well-formed ones. Returns -EPIPE once
 * the child has gone, and -EBADMSG if it does not keep to the protocol. */
int channel_serve(int socket, int (*perform)(void *context, const struct host_request *request),
                  void *context);
