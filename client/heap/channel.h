/* The process's end of the way to the daemon; see protocol/heap_protocol.h. */
#pragma once

#include "protocol/heap_protocol.h"

/* Set the first two members, and zero the rest. One thread at a time may use it. */
struct channel {
    const char *path;
    bool patient; /* waits for room while the daemon makes progress */

    struct heap_ring *ring; /* NULL while there is no daemon */
    uint64_t head;
    int64_t now;
    uint64_t now_in_cycles;
    uint64_t socket_identity;
    int64_t next_look, next_offer;
    uint64_t woken_at, stalled_at; /* the tail, plus one, when the daemon was last woken or given up on */
};

/* Reads the clock, and now and then looks for a daemon. True if there is a new ring, which is empty. */
bool channel_refresh(struct channel *channel, bool (*must_not_connect)(void));

/* A message with a body in two parts. False if there is no daemon or no room. */
bool channel_send(struct channel *channel, enum heap_message_type type, const void *body, size_t size,
                  const void *rest, size_t rest_size);
