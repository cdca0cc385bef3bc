/* A live source of records that are in time order, and the merging of several. */
#pragma once

#include "base/time_queue.h"
#include "model/record.h"

/* The first member of whatever implements it. */
struct stream {
    /* Whether a record is waiting, and its time. */
    bool (*peek)(struct stream *stream, int64_t *time);

    /* Consumes that record, and delivers what it amounts to. */
    void (*pop)(struct stream *stream, const struct record_sink *sink);

    int fd; /* readable when the stream should be drained before the next tick, or -1 */
};

/* A zeroed set is empty. */
struct stream_set {
    VECTOR(struct stream *) streams;
    time_queue queue;
};

/* Delivers every record up to the watermark; among equal times, earlier streams go first. Read the clock
 * for the watermark before calling: whatever led to a record older than that is then in its stream. */
void stream_set_drain(struct stream_set *set, int64_t watermark, const struct record_sink *sink);

/* Leaves the streams themselves alone. */
void stream_set_free(struct stream_set *set);
