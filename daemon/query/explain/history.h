/* A selection's samples in memory, by workload and by time, for the searches to go over again and again.
 *
 * A workload is what an operator calls a service: the processes of one name in one systemd service, whatever
 * their pids. Time is cut into bins of equal width. Memory is bounded: of a large selection, the busiest
 * workloads keep a random part of their samples, each scaled to stand for the others. A history points into
 * its cursor. */
#pragma once

#include "query/analyze/cost_tree.h"
#include "query/explain/crew.h"

/* What a history needs of the cursors that it reads. */
#define HISTORY_NEEDS(step)                                                                   \
    ((struct needs){DETAIL_STACKS | DETAIL_PROCESS_NAMES | DETAIL_UNITS, .time_step = (step), \
                    .only_functions = true})

#define TICKS_PER_BIN 65536

/* About so many hits are kept, of 20 bytes each. */
#define MOST_HITS 1500000

/* Only so many workloads, the costliest, can be searched. */
#define HISTORY_MOST_WORKLOADS 500

/* A sample, or the part of a wait that lies in one bin. */
struct hit {
    uint32_t tick;
    uint32_t stack;  /* a node of the history's calls */
    uint32_t thread; /* an index */
    float weight, variance;
};

#define STILL_LIVE UINT32_MAX

/* A sampled heap block. Those that lived only briefly are one block for each stack, with freed 0. */
struct heap_block {
    uint32_t made, freed; /* ticks */
    uint32_t stack, thread;
    double bytes;
};

typedef VECTOR(struct heap_block) heap_block_vector;

struct workload {
    const struct stored_thread *thread; /* the first that was seen */
    uint32_t number;                    /* in order of appearance */
    struct span seen;
    double weight;
    VECTOR(struct hit) hits;  /* in order of their bins */
    u32_vector first_hit;     /* of each bin, and of the one after the last */
    heap_block_vector blocks; /* instead of hits, until they are weighed */
};

struct thread_life {
    const struct stored_thread *thread; /* NULL if it has no samples */
    struct span seen;
    double samples;
    uint32_t workload; /* an index */
    uint32_t process;  /* a number, from 1 */
};

struct bin {
    double seconds; /* in which there was sampling */
    double grain;   /* what one stored sample weighs, which thinning raises */
    struct cost all;
    bool is_lossy; /* enough samples were lost to lower its totals */
};

typedef VECTOR(struct bin) bin_vector;

/* Bins from first up to end. */
struct bins {
    size_t first, end;
};

struct history {
    struct cursor *cursor;
    const struct stored_event *event;
    bool is_heap;   /* weights are bytes in use times seconds, so rates are bytes */
    bool has_waits; /* a thread that waits more in one place waits less in another */
    struct span span;
    int64_t start, width; /* of the bins */
    bin_vector bins;
    double seconds, weight; /* of them all */

    VECTOR(struct workload) workloads;  /* the costliest first */
    VECTOR(struct thread_life) threads; /* one may be there several times */

    struct call_tree calls; /* labelled with indexes of functions; a stack may be there several times */
    VECTOR(const struct function *) functions; /* likewise, or NULL */
    struct cursor *slices[CREW_MOST];          /* own those functions, if several threads read the history */

    u32_vector folds, folded, path; /* for history_fold() */
};

/* A round width that cuts a duration into at most so many bins. It is a multiple of resolution, if that is
 * not 0. */
int64_t history_choose_width(int64_t duration, size_t most_bins, int64_t resolution);

/* Opens a cursor on the same store. Any thread may call it. */
struct cursor_opener {
    int (*open)(void *context, const struct selection *selection, struct needs needs, struct cursor **ret,
                struct error *error);
    void *context;
};

struct history_source {
    struct cursor_opener opener;
    int64_t step; /* the time_step of a cursor of the fleet; 0 for any other */
};

/* Reads a cursor that is narrowed to one event. Free ret either way. */
int history_read(struct cursor *cursor, const struct history_source *source, struct history *ret,
                 struct error *error);
void history_free(struct history *history);

/* The same history with folds of its own, for another thread. */
struct history history_lend(const struct history *history);
void history_return(struct history *lent);

/* Maps a stack onto the caller's own tree. step gets the value of a frame's caller, 0 for the outermost, and
 * returns the frame's. Values are remembered until history_forget_folds(), which must come first. */
typedef uint32_t (*function_step)(void *context, uint32_t caller, uint32_t function);
uint32_t history_fold(struct history *history, uint32_t stack, function_step step, void *context);
void history_forget_folds(struct history *history);

/* Both stay within the history's span. */
int64_t history_time_of_tick(const struct history *history, uint64_t tick);
uint32_t history_tick_of_time(const struct history *history, int64_t time);

/* The seconds of a span in which there was sampling. */
double history_seconds_in(const struct history *history, struct span span);

static inline struct span history_span_of(const struct history *history, struct bins bins)
{
    return (struct span){history_time_of_tick(history, bins.first * TICKS_PER_BIN),
                         history_time_of_tick(history, bins.end * TICKS_PER_BIN)};
}

/* Whether it has more samples than it keeps. */
static inline bool history_is_large(const struct history *history)
{
    const struct survey *survey = cursor_survey(history->cursor);

    return survey->samples > MOST_HITS && survey->resolution == 0;
}

/* From 0 to 23, in UTC. */
static inline size_t history_hour_of(const struct history *history, size_t bin)
{
    return (size_t)((history->start + (int64_t)bin * history->width) % DAY / HOUR + 24) % 24;
}

/* Declares hit as a pointer to each hit of some bins in turn. */
#define WORKLOAD_FOREACH(hit, workload, bins)                                                  \
    for (struct hit *hit = (workload)->hits.items + (workload)->first_hit.items[(bins).first], \
                    *end_ = (workload)->hits.items + (workload)->first_hit.items[(bins).end];  \
         hit < end_; hit++)
