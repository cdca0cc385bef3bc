/* How an unprivileged child gets its requests performed: one message out and one back, on a SOCK_SEQPACKET
 * socket, each with at most one descriptor. */
#pragma once

#include "host/request.h"

/* In the child: from now on channel_submit() asks the parent. Call it before starting threads. */
void channel_use(int socket);

/* Has the request performed by the opener, by the parent, or here if there is neither. From any thread. */
int channel_submit(const struct host_request *request);

/* In the parent and the opener: answers one request with perform, which is given only well-formed ones.
 * Returns -EPIPE once the child has gone, and -EBADMSG if it does not keep to the protocol. */
int channel_serve(int socket, int (*perform)(void *context, const struct host_request *request),
                  void *context);

/* The steps of an exchange. They fail with -EPIPE if the other end has gone. An fd of -1 is none, or one
 * that there was no room for. */
int channel_send(int socket, const void *data, size_t size, int fd, int flags);
bool channel_await(int socket, int64_t patience);
int channel_receive(int socket, void *data, size_t size, int *fd);
int channel_take_result(int socket, const struct host_request *request);
