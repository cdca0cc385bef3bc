/* Ships a store to one destination, from a thread of its own. Nothing is queued: the store is the queue, and
 * a file of marks in its folder says how far each segment has gone. So an outage costs neither memory nor
 * samples, for as long as the store keeps them.
 *
 * A batch is one or more whole windows of one segment. A restart or a step of the clock begins a new segment,
 * so one window of wall time can come in several batches, which differ in their origin. A batch that failed
 * comes again, perhaps with more or fewer windows, but (origin, window) always means the same samples.
 * Only a daemon's data is shipped, never a run.
 *
 *     outbox_create; outbox_advance, once a window; outbox_stop; perhaps outbox_finish; outbox_destroy */
#pragma once

#include "fleet/coverage_outbox.h"
#include "query/cursor.h"

struct outbox_batch {
    struct cursor *cursor; /* has samples, of every event, and has not been read yet */
    int64_t since, until;  /* wall; multiples of window */
    int64_t window;
    uint64_t origin;
    const atomic_bool *cancelled; /* for struct http_call */
};

struct outbox_destination {
    const char *name;    /* "clickhouse": for the log, the status and the file of marks */
    const char *url;     /* another URL is another destination, which gets the store from its start */
    int64_t max_age;     /* older windows are passed over; 0 for no limit */
    bool single_windows; /* a batch is never more than one */
    void *context;

    /* On the outbox's thread. After a failure the batch comes again, later and later; but -EBADMSG says
     * that it can never be delivered, and it is counted as dropped. */
    int (*ship)(void *context, const struct outbox_batch *batch, struct error *error);
    coverage_sender ship_coverage; /* NULL if it keeps none */
    void (*destroy)(void *context);
};

struct outbox_source {
    struct catalog *catalog;
    int64_t window;
    void *context;
    bool (*settle)(void *context, int64_t until, int64_t patience); /* as in struct service */
};

struct outbox_state {
    const char *name, *url;
    int64_t lag;                 /* the age of the oldest complete window that is waiting; 0 if none is */
    int64_t last_success;        /* wall; 0 if nothing was shipped yet */
    uint64_t batches, samples;   /* shipped since the start */
    uint64_t dropped;            /* batches that were refused for good, or damaged in the store */
    uint64_t expired;            /* samples that were passed over for their age */
    uint64_t failures;           /* attempts since the start */
    bool failing;                /* the last attempt failed */
    struct error last_error;     /* "" if there never was one */
    struct error coverage_error; /* why coverage is not arriving, or "" */
};

struct outbox;

/* Takes over the destination, even if it fails. Sealed segments begin to go at once. */
int outbox_create(const struct outbox_source *source, const struct outbox_destination *destination,
                  struct outbox **ret, struct error *error);
void outbox_destroy(struct outbox *outbox);

/* Says that every sample before this monotonic time has been flushed, so that the windows of open segments
 * which end by then can go once settle() agrees. INT64_MIN only has it look for sealed segments. */
void outbox_advance(struct outbox *outbox, int64_t horizon);

/* Waits until all that is due has gone. False if timeout nanoseconds pass first. */
bool outbox_wait(struct outbox *outbox, int64_t timeout);

/* Cancels what is under way. settle() is not called again. */
void outbox_stop(struct outbox *outbox);

/* After outbox_stop(), and once the last segment is sealed: ships what it can in so much time, unless the
 * destination was failing. */
void outbox_finish(struct outbox *outbox, int64_t patience);

/* From any thread. */
struct outbox_state outbox_state(struct outbox *outbox);

/* The start of the window that holds this time. */
static inline int64_t outbox_window_start(int64_t time, int64_t window)
{
    return time - (time % window + window) % window;
}
