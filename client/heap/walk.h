/* Walks the calling thread's stack, without allocating and without the dynamic loader's locks.
 *
 * The daemon unwinds copies of stacks, but a copy for every allocation would cost several times what a walk
 * with cached rules does. Tables and instructions are decoded by the daemon's own code. */
#pragma once

#include "client/heap/cpu.h"
#include "client/heap/trail.h"
#include "client/heap/walk_rule.h"
#include "protocol/heap_protocol.h"

#define WALK_CACHED_RULES 8192
#define WALK_TRAILS 512

/* A zeroed walker is ready. One thread at a time may use it. */
struct walker {
    size_t depth;
    bool cut;
    uint64_t hash;
    uint64_t addresses[HEAP_MAX_DEPTH]; /* return addresses, innermost first */
    struct walk_rule rules[WALK_CACHED_RULES];

    /* During a walk. */
    bool needs_bp;              /* inferred rules are of no use from here on */
    struct registers registers; /* of some frame on the way, unless IP is 0 */

    bool keeps_trails; /* worth their memory only if walks come in quick succession */
    struct trail trails[WALK_TRAILS];
};

/* Calls met for code that it has no rule for yet, with the loader's link_map for it, or NULL. */
void walker_walk(struct walker *walker, struct walk_start start, void (*met)(void *object));

/* Gives the hash that a walk would, if a recent one went the same way. */
bool walker_recall(struct walker *walker, struct walk_start start, uint64_t *hash);

/* For when code has been unloaded. */
void walker_forget(struct walker *walker);
