/* The cost of some stacks against time, as a rate or as a share of their workload. Bins without sampling are
 * left out, so a curve's points are not evenly spaced. The sum over any run of points takes constant time. */
#pragma once

#include "query/explain/history.h"

struct tally {
    double weight, variance;
    double exposure; /* what weight is expected to be in proportion to: seconds, or whole */
    double whole;    /* the weight of the workload */
    double seconds;
    double grain_seconds; /* the grain of each bin, times its seconds */
};

struct curve {
    const struct history *history;
    bool is_share;
    bool is_whole;             /* it is of all the workload's stacks */
    bool is_seasonal;          /* exposures allow for the time of day */
    u32_vector bins;           /* by point */
    VECTOR(struct tally) sums; /* of the points before each, and of all */
};

/* Points from first up to end. */
struct points {
    size_t first, end;
};

/* Empties it, and keeps its memory. A zeroed curve can be started. */
void curve_start(struct curve *curve, const struct history *history, bool is_share, bool is_whole);
void curve_add(struct curve *curve, size_t bin, double weight, double variance, double whole);
void curve_free(struct curve *curve);

#define CURVE_SEASON_SPAN (3 * DAY - HOUR)

/* Makes the exposures follow the curve's own daily pattern, if it has one and the history is that long. */
void curve_adjust_for_season(struct curve *curve);

static inline struct tally curve_sum(const struct curve *curve, size_t first, size_t end)
{
    const struct tally *a = &curve->sums.items[first], *b = &curve->sums.items[end];

    return (struct tally){b->weight - a->weight,     b->variance - a->variance,
                          b->exposure - a->exposure, b->whole - a->whole,
                          b->seconds - a->seconds,   b->grain_seconds - a->grain_seconds};
}

static inline double tally_level(struct tally tally)
{
    return tally.exposure > 0 && tally.weight > 0 ? tally.weight / tally.exposure : 0;
}

static inline double curve_level(const struct curve *curve, size_t first, size_t end)
{
    return tally_level(curve_sum(curve, first, end));
}

/* What turns a level that allows for the time of day into the plain share or rate of some points. */
static inline double curve_season(const struct curve *curve, struct tally tally)
{
    return tally.exposure / (curve->is_share ? tally.whole : tally.seconds);
}

/* The weight that current has beyond what the level of a base would have given it. */
double curve_excess(const struct curve *curve, double level, struct tally current);

/* That, as a part of what the workload would have cost without it. It can be infinite. */
double curve_rise(const struct curve *curve, double level, struct tally current);

/* How many standard deviations of sampling current lies above base. */
double curve_significance(const struct curve *curve, struct tally base, struct tally current);

struct bins curve_bins(const struct curve *curve, struct points points);

/* The level that is as likely to come from the one as from the other: where CUSUM puts its reference. */
double level_between(double low, double high);

/* Sorts the values. fraction is from 0 to 1. */
double quantile(double *values, size_t count, double fraction);
