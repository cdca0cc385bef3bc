/* The distinct stacks of a process. Each is sent once, and kept for a daemon that comes later. */
#pragma once

#include "client/heap/table.h"

struct stack {
    uint64_t key;
    uint32_t first, depth; /* in addresses */
    uint32_t sent_in;      /* the caller's number for a ring; 0 at first */
    bool cut;
};

/* A zeroed set is empty. */
struct stacks {
    struct table table;
    uint64_t *addresses;
    size_t count, capacity;
};

/* The stack with this key, added if it is new; NULL if there is no memory. Valid until the next call. */
struct stack *stacks_put(struct stacks *stacks, uint64_t key, const uint64_t *addresses, size_t depth,
                         bool cut);
void stacks_free(struct stacks *stacks);
