/* How much a daemon's store may hold, and the shares into which that is divided. */
#pragma once

#include "base/clock.h"

/* A zeroed one means no limits: nothing is ever thinned or deleted. */
struct store_limits {
    uint64_t max_size;
    int64_t max_age;
};

#define STORE_DEFAULT_SIZE GIB
#define STORE_DEFAULT_AGE (30 * DAY)
#define STORE_SMALLEST_SIZE (8 * MIB)
#define STORE_SMALLEST_AGE (10 * SECOND)

/* An open segment ends at this size, or after this time. */
static inline uint64_t store_segment_size(const struct store_limits *limits)
{
    return limits->max_size > 0 ? MIN(limits->max_size / 24, 16 * MIB) : 16 * MIB;
}

static inline int64_t store_segment_duration(const struct store_limits *limits)
{
    return limits->max_age > 0 ? MIN(limits->max_age / 10, HOUR) : HOUR;
}

/* Of segments that are not sealed yet: the one being written, the one before it, and their last commits. */
static inline uint64_t store_unsealed_size(const struct store_limits *limits)
{
    return 3 * store_segment_size(limits);
}

/* What sealed segments must leave free: that, a file being sealed or thinned, and write-ahead logs. */
static inline uint64_t store_working_size(const struct store_limits *limits)
{
    return store_unsealed_size(limits) + 2 * store_segment_size(limits) + MIB;
}

static inline uint64_t store_debug_cache_size(const struct store_limits *limits)
{
    return limits->max_size / 4;
}

/* The most that sums may take. Segments have whatever of it they leave. */
static inline uint64_t store_sums_size(const struct store_limits *limits)
{
    return limits->max_size > 0 ? limits->max_size / 8 : UINT64_MAX;
}
