/* Tells the daemon what the process is, and what code it runs. The daemon could read that in /proc, but a
 * short process is gone by then. */
#pragma once

#include "client/heap/channel.h"
#include "client/heap/table.h"

/* A zeroed one has sent nothing. */
struct identity {
    struct table sent;            /* lines of /proc/self/maps, by their hashes */
    char text[2 * HEAP_MAX_TEXT]; /* here, as the calling thread's stack may be small */
};

/* The first message of a ring. */
void identity_begin(struct identity *identity, struct channel *channel, uint64_t interval);

/* Sends the executable mappings that are new. False if some did not fit. */
bool identity_send_mappings(struct identity *identity, struct channel *channel);

/* For when code has been unloaded, and may come back to the same place after other code was there. */
void identity_forget_mappings(struct identity *identity);
