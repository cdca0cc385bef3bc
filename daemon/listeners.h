/* The daemon's listening sockets. The parent makes each when the child first asks, which is once it is
 * sampling, and keeps it for later children. */
#pragma once

#include "config.h"
#include "host/host.h"

struct listeners {
    int fds[HOST_SOCKET_COUNT];
    char *paths[HOST_SOCKET_COUNT]; /* of those that are files, once made */
};

void listeners_init(struct listeners *listeners);

/* Returns a descriptor of its own for the caller. */
int listeners_open(struct listeners *listeners, const struct config *config, enum host_socket which,
                   struct error *error);

/* While no child can start: tells a waiting client so, without looking at its request. */
void listeners_turn_away(const struct listeners *listeners);

/* Also removes their files. */
void listeners_close(struct listeners *listeners);

/* In a child, which has closed the descriptors and must leave the files. */
void listeners_forget(struct listeners *listeners);
