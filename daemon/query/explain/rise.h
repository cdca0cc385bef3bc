/* What the searches of one curve find. */
#pragma once

#include "query/explain/curve.h"

/* No smaller part of a workload is reported, however sure it is. */
#define LEAST_RISE 0.03

/* A workload as a whole varies more than its shares do, so it must rise by this much. */
#define LEAST_WHOLE_RISE 0.4

enum pattern {
    PATTERN_ONCE,
    PATTERN_DAILY,   /* it is the last of some at the same time of day */
    PATTERN_EARLIER, /* it is one of the others */
    PATTERN_USUAL,   /* the curve has many like it */
};

struct rise {
    struct bins bins;    /* until it is over */
    struct bins current; /* the part of that to judge it by */
    struct bins base;
    size_t doubt; /* how many bins its edges may be off by */
    bool goes_on;
    bool is_seasonal;
    bool is_gradual;      /* a step that took its time, or is blurred */
    double before, after; /* levels, of the time around its start */
    double excess;        /* weight, in current */
    double factor;        /* after over before, with the time of day allowed for; can be infinite */
    double strength;      /* standard deviations of sampling */
    enum pattern pattern;
    unsigned earlier_days; /* if it is daily */
    size_t curve;          /* the index of its part in the watch, which the caller sets */
};

typedef VECTOR(struct rise) rise_vector;

/* A rise that goes no further than this matters to nobody. */
struct floors {
    double significance; /* standard deviations of sampling */
    double rate;         /* weight a second */
    double weight;
};
