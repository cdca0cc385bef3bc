/* The parts of one workload that are followed through time, with the cost of each in each bin.
 *
 * A function is watched if it has some share of the workload at some time. It gives up to two parts: the
 * stacks that hold it, and those in which it is the innermost watched function. So a rise in any function at
 * all shows in some part. */
#pragma once

#include "query/explain/curve.h"
#include "query/explain/names.h"

/* Name 0 stands for the workload: all of it, or else its stacks without a watched function. */
struct part {
    uint32_t name;
    bool is_innermost;
};

struct watched_part {
    struct part part;
    uint32_t column;
    bool is_steady; /* it keeps its rate rather than its share as the load swings, as background work does */
};

struct watch {
    struct history *history;
    const struct names *names;
    u32_vector slot_of_name;           /* counting from 1; 0 if it is not watched */
    u32_vector name_of_slot;           /* slot 0 is the workload's */
    VECTOR(struct watched_part) parts; /* the first is the whole workload */
    VECTOR(float) load;                /* by bin: the workload without what is steady */
    VECTOR(float) weights, variances;  /* by column and bin. A slot has two columns */
};

/* Free ret afterwards. */
void watch_create(struct history *history, const struct names *names, const struct workload *workload,
                  struct watch *ret);
void watch_free(struct watch *watch);

static inline bool watch_has(const struct watch *watch, uint32_t name)
{
    return watch->slot_of_name.items[name] > 0;
}

enum view {
    VIEW_BEST, /* the part's share, or its rate if it is steady or the whole */
    VIEW_RATE,
    VIEW_RATE_OF_REST, /* of all other stacks */
};

static inline bool watch_shows_share(const struct watch *watch, size_t part)
{
    return part > 0 && !watch->parts.items[part].is_steady;
}

/* Leaves out the bins that are set in hidden. */
void watch_draw(const struct watch *watch, size_t part, enum view view, const bool *hidden,
                struct curve *curve);
