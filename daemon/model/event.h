/* What samples are samples of. The values of these enums are stored. */
#pragma once

#include "base/macros.h"

enum event_kind {
    EVENT_COUNTER = 0,    /* a sample every so many counts, of time or of anything else */
    EVENT_TRACEPOINT = 1, /* a sample whenever the kernel passes some point */
    EVENT_OFF_CPU = 2,    /* a sample for time that a thread was blocked, at its end: see wait.h */
    EVENT_HEAP = 3,       /* a sample when a block is allocated or freed */
    EVENT_WALL = 4,       /* never stored: a query's CPU time and off-CPU time as one event */
};

enum event_unit {
    UNIT_COUNT = 0,
    UNIT_NANOSECONDS = 1,
    UNIT_BYTES = 2,
};

/* Only heap events have other actions than SAMPLE_TAKEN. */
enum sample_action {
    SAMPLE_TAKEN = 0,
    SAMPLE_FREED = 1,   /* the block is gone; stack, count and weight are those of its allocation */
    SAMPLE_CARRIED = 2, /* the block was allocated earlier, and is still there */

    /* Stored, but never yielded by a cursor. */
    SAMPLE_ABANDONED = 3, /* the program has ended without freeing the block */
    SAMPLE_WATCHED = 4,   /* of no block: the process is still followed, and count of its frees were lost */
};

#define HEAP_EVENT_NAME "heap"
#define OFF_CPU_EVENT_NAME "off-cpu"
#define WALL_EVENT_NAME "wall"

#define CPU_UNKNOWN UINT32_MAX

/* A source owns its events, and keeps them at one address for as long as it lives. */
struct event_type {
    const char *name; /* as perf spells it */
    enum event_kind kind;
    enum event_unit unit;
};
