/* A made-up host over days or weeks, with things planted in it for `perfconvctl explain` to find or to pass
 * over. The same plan always gives the same traces.
 *
 * Services are named svc0, svc1 and so on, the first the busiest. Each has a random call tree below main and
 * serve, whose functions also call a few shared ones, and may have background work that ignores the load. */
#pragma once

#include <jansson.h>

#include "ingest/recorder.h"

enum plot_kind {
    PLOT_NEW,     /* a new function, which calls shared ones */
    PLOT_SLOWER,  /* a function, with all that it calls */
    PLOT_SHARED,  /* a shared function, under every caller */
    PLOT_CALLS,   /* one function calls a shared one more */
    PLOT_FASTER,  /* a function loses size of its own cost */
    PLOT_RENAME,  /* a function gets another name, and size more cost */
    PLOT_SPLIT,   /* a function's own work goes to a new callee */
    PLOT_LOAD,    /* all but the background */
    PLOT_JOB,     /* another program, of size times the host's mean */
    PLOT_RESTART, /* a new pid, after size of the span without the service */
    PLOT_GAP,     /* no daemon */
    PLOT_LOSS,    /* size of all samples are lost */
    PLOT_LEAK,    /* heap: size MiB over the whole span */
    PLOT_CACHE,   /* heap: size MiB that fill up from at to until, and stay */
    PLOT_KINDS
};

/* Times are parts of the span. Unless its kind says otherwise, size is what it adds, as a part of the
 * service. */
struct plot {
    enum plot_kind kind;
    size_t service;
    double at, until, size;
    double every; /* it repeats after this; or 0 */
    bool deploys; /* with a restart, a new build and a new label version */
};

struct plan {
    double seed, seconds, samples, cores;
    double services, functions;
    double swing, office, weekend;  /* of the load; office is 1 for sharp working hours */
    double load_noise, load_memory; /* a standard deviation, and the seconds that it takes to forget */
    double mix_noise, mix_memory, mix_swing; /* the same for single functions */
    double background;                       /* a part of each service */
    double heap;                             /* 1 for heap blocks instead of CPU time */
    double start;                            /* seconds since 1970 */
    double dice;                             /* hosts of one seed and other dice run the same programs */
    VECTOR(struct plot) plots;
};

struct story;

struct story *story_create(const struct plan *plan);
void story_destroy(struct story *story);

#define STORY_STEPS 8064
#define STORY_BOOT HOUR

int64_t story_time(const struct story *story, size_t step);
bool story_has_gap(const struct story *story, size_t step);

/* Each step is to be played, in order. sink is NULL in a gap. */
void story_play(struct story *story, size_t step, const struct trace_sink *sink);

/* Delivers the live heap blocks, as a new segment needs. */
void story_carry(struct story *story, int64_t time, const struct trace_sink *sink);

/* For each plot, the function that it is in, or null. */
json_t *story_functions(const struct story *story);
