/* A sample of off-CPU time stands for a stretch of time that ends with it. A long wait is several samples,
 * one after another, since it is stored while it goes on. */
#pragma once

#include "base/clock.h"

/* No stretch is longer, except in stores of format 1. */
#define LONGEST_WAIT (2 * MINUTE)

/* A weight that is spread evenly from since up to until, which is later. */
struct wait {
    int64_t since, until;
    uint64_t weight;
};

/* The stretch includes the nanosecond of the sample itself. */
static inline struct wait wait_ending_at(int64_t time, int64_t duration, uint64_t weight)
{
    return (struct wait){time + 1 - MAX(duration, 1), time + 1, weight};
}

static inline uint64_t wait_weight_before(struct wait wait, int64_t time)
{
    if (time <= wait.since || time >= wait.until)
        return time <= wait.since ? 0 : wait.weight;
    return (uint64_t)(__extension__(unsigned __int128) wait.weight * (uint64_t)(time - wait.since) /
                      (uint64_t)(wait.until - wait.since));
}

/* What lies between two times, which must overlap it. The weights of adjoining parts add up exactly. */
static inline struct wait wait_cut(struct wait wait, int64_t since, int64_t until)
{
    return (struct wait){MAX(wait.since, since), MIN(wait.until, until),
                         wait_weight_before(wait, until) - wait_weight_before(wait, since)};
}

/* Takes off its start, up to the next multiple of width after origin. False if nothing was left. */
static inline bool wait_take_slot(struct wait *rest, int64_t origin, int64_t width, struct wait *ret)
{
    if (rest->since >= rest->until)
        return false;

    int64_t room = width - ((rest->since - origin) % width + width) % width;
    *ret = room < rest->until - rest->since ? wait_cut(*rest, rest->since, rest->since + room) : *rest;
    rest->since = ret->until;
    rest->weight -= ret->weight;
    return true;
}
