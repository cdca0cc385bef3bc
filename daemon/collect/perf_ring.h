/* One CPU's perf ring, as a stream. It belongs to an event that counts nothing and never ends, so the
 * events that write to it can come and go. */
#pragma once

#include "collect/perf_record.h"
#include "collect/stream.h"

/* Shared by rings whose records have one layout. */
struct ring_reader {
    struct perf_event_attr layout;

    /* May complete or change a record. Returns whether to deliver it. */
    bool (*accept)(void *context, struct perf_record *parsed);

    /* The ring was full, so records are missing from since to until. The kernel counts them only in front of
     * the next record, which may never come; is_counted says whether it has. */
    void (*overflow)(void *context, int64_t since, int64_t until, bool is_counted);
    size_t largest_record;
    void *context;

    struct perf_record parsed;
    uint8_t joined[PERF_RECORD_MAX_SIZE]; /* for a record that wraps around the ring's end */
};

struct perf_ring;

/* size is a power of two. The stream wakes once wake_size bytes are waiting. Fails with -EPERM or -ENOMEM
 * if the process may not lock so much memory. */
int perf_ring_create(int cpu, size_t size, size_t wake_size, struct ring_reader *reader,
                     struct perf_ring **ret);
void perf_ring_destroy(struct perf_ring *ring);

/* Sends an event's records here. It must be on the same CPU. */
int perf_ring_attach(struct perf_ring *ring, int event_fd);

/* Shows the records that are waiting, oldest first, and leaves them there. Returns whether the ring is so
 * full that newer ones may be missing. */
typedef void (*ring_visitor)(void *context, struct reader record);
bool perf_ring_preview(struct perf_ring *ring, ring_visitor visit, void *context);

struct stream *perf_ring_stream(struct perf_ring *ring);

/* For a ring that is never read, and only wakes: drops its records; or makes it look full, so that the kernel
 * drops them. */
void perf_ring_empty(struct perf_ring *ring);
void perf_ring_block(struct perf_ring *ring);
