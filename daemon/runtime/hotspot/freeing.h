/* Since when a JVM is known to have freed no class, and no code.
 *
 * Its memory is read some milliseconds after a sample, and by then an address may hold something else. But
 * what is on a stack can be freed only by work that begins later, and the JVM counts that work. So if the
 * counts were the same before a sample and after the reads, what was read is what the sample had. */
#pragma once

#include "runtime/hotspot/tables.h"

#define MAX_COLLECTORS 3

struct freeing {
    /* Addresses of counters, or 0. */
    uint64_t unloaded_classes, collectors[MAX_COLLECTORS];
    uint64_t heap;   /* in place of those, for its count of all collections */
    uint64_t sweeps; /* up to JDK 17, a thread frees code in its own time */
    bool has_sweeper;

    uint64_t class_count, collection_count, sweep_count;
    int64_t classes_since, collections_since, sweep_seen, sweeps_since;
    int64_t checked_until; /* 0 before the first check */
};

/* Finds the counters. Returns whether the JVM keeps its performance counters, which are the finer ones. */
bool freeing_find(struct peek *peek, const struct library *library, const struct tables *tables,
                  struct freeing *ret);

/* Reads the counters, if that has not been done since peek->since. */
void freeing_check(struct freeing *freeing, struct peek *peek, const struct tables *tables);

/* No code that was on a stack at this time or later had been freed by the last check. */
static inline int64_t freeing_code_since(const struct freeing *freeing)
{
    return MAX(MAX(freeing->classes_since, freeing->collections_since), freeing->sweeps_since);
}
