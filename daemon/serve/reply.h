/* Writes one HTTP reply to a socket, from a query's thread. A slow reader makes that thread wait, and no
 * output passes through the event loop.
 *
 * The first output is held back, so that an early failure still gets its status code. A later one ends the
 * reply with the header of a chunk that never comes, with the cause as its extension: every HTTP client
 * sees a broken transfer, and perfconvctl can say why. */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

struct reply {
    int fd; /* borrowed; does not block */
    const char *content_type;
    const string_vector *notes; /* may grow while the reply is written; may be NULL */

    /* Shared with the loop thread. */
    atomic_bool cancelled;
    _Atomic int64_t waiting_since;  /* monotonic; 0 unless it waits for the reader */
    _Atomic int64_t waiting_memory; /* what the thread holds meanwhile */

    struct buffer pending;
    size_t notes_sent;
    bool begun, broken;
};

/* The deliver function of a struct output, whose context is the reply. */
int reply_deliver(void *context, const void *data, size_t size);

/* Completes the reply, or, if result is negative, reports the error. Frees what the reply holds. */
void reply_end(struct reply *reply, int result, const struct error *error);

/* Sends a whole error reply to a socket that has had no output yet. Never waits. */
void reply_refuse(int fd, int status, const char *message);
