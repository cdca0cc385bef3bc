#include "collect/process_rings.h"

#include <limits.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"

/* A ring has to last while the daemon waits for a CPU, and a program can fill 1 MiB in 10 ms. On a host with
 * many CPUs that wait is short. Without privilege they stay small, since the rings of samples need nearly all
 * the memory that may be locked. */
#define SMALLEST_RING (256 * KIB)
#define LARGEST_RING (4 * MIB)
#define ALL_RINGS (16 * MIB)

#define LARGEST_RECORD (PATH_MAX + 128)

/* This many mappings, forks and exits in so short a time, without an exec, silence the doorbells. */
#define STORM_RECORDS 100
#define STORM_WINDOW (10 * MILLISECOND)

#define POLL_INTERVAL MILLISECOND

struct doorbell {
    struct stream stream; /* without records */
    struct perf_ring *ring;
};

struct process_rings {
    struct ring_reader reader;
    VECTOR(struct perf_ring *) rings;  /* by CPU */
    VECTOR(struct doorbell) doorbells; /* likewise */
    bool are_silenced;
    int64_t silent_until;
    int64_t window_start; /* which an exec begins too */
    unsigned records_in_window;
    struct record_sink gaps;
    uint64_t counted_early; /* lost records that were reported before the kernel counted them */
};

struct preview {
    const struct perf_event_attr *layout;
    uint32_t pid;
    struct pending_changes changes;
};

static void choose_silence(struct process_rings *rings, const struct record *record)
{
    bool is_exec = record->type == RECORD_COMM && record->comm.exec;

    if (is_exec || record->time - rings->window_start > STORM_WINDOW) {
        rings->window_start = record->time;
        rings->records_in_window = 0;
    }
    if (is_exec)
        rings->silent_until = 0;
    else if (record->type != RECORD_COMM && ++rings->records_in_window >= STORM_RECORDS)
        rings->silent_until = record->time + STORM_WINDOW;
}

static bool accept_record(void *context, struct perf_record *parsed)
{
    struct process_rings *rings = context;
    struct record *record = &parsed->record;

    choose_silence(rings, record);
    if (record->type != RECORD_LOST || record->lost.what != LOSS_SAMPLES)
        return true;

    uint64_t repeated = MIN(record->lost.count, rings->counted_early);
    rings->counted_early -= repeated;
    record->lost.what = LOSS_PROCESS_RECORDS;
    record->lost.count -= repeated;
    return record->lost.count > 0;
}

static void report_gap(void *context, int64_t since, int64_t until, bool is_counted)
{
    struct process_rings *rings = context;

    record_deliver(&rings->gaps, &(struct record){RECORD_GAP, since, .gap = {until}});
    if (is_counted)
        return;
    rings->counted_early++;
    record_deliver(&rings->gaps, &(struct record){RECORD_LOST, since, .lost = {LOSS_PROCESS_RECORDS, 1}});
}

static void destroy_rings(struct process_rings *rings)
{
    VECTOR_FOREACH(ring, &rings->rings)
        perf_ring_destroy(*ring);
    vector_free(&rings->rings);
    VECTOR_FOREACH(doorbell, &rings->doorbells)
        perf_ring_destroy(doorbell->ring);
    vector_free(&rings->doorbells);
}

void process_rings_destroy(struct process_rings *rings)
{
    if (!rings)
        return;
    destroy_rings(rings);
    free(rings);
}

static bool peek_nothing(struct stream *stream, int64_t *time)
{
    (void)stream;
    *time = 0;
    return false;
}

static int create_rings(struct process_rings *rings, int cpu_count, size_t size)
{
    int r = 0;

    for (int cpu = 0; r == 0 && cpu < cpu_count; cpu++)
        r = perf_ring_create(cpu, size, size / 8, &rings->reader, vector_at(&rings->rings, (size_t)cpu))
                ?: perf_ring_create(cpu, (size_t)getpagesize(), 1, NULL,
                                    &vector_at(&rings->doorbells, (size_t)cpu)->ring);
    if (r < 0)
        destroy_rings(rings);
    return r;
}

int process_rings_create(int cpu_count, bool is_privileged, struct stream_set *streams,
                         const struct record_sink *gaps, struct process_rings **ret, struct error *error)
{
    struct process_rings *rings = NEW(struct process_rings);
    size_t size = SMALLEST_RING;
    int r;

    rings->gaps = *gaps;
    rings->reader.accept = accept_record;
    rings->reader.overflow = report_gap;
    rings->reader.largest_record = LARGEST_RECORD;
    rings->reader.context = rings;
    rings->reader.layout = (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PROCESS_RECORD_FIELDS,
        .sample_id_all = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .ksymbol = is_privileged,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };

    while (is_privileged && size < LARGEST_RING && size * 2 * (size_t)cpu_count <= ALL_RINGS)
        size *= 2;
    while (((r = create_rings(rings, cpu_count, size)) == -EPERM || r == -ENOMEM) && size > SMALLEST_RING)
        size = SMALLEST_RING;
    if (r < 0) {
        process_rings_destroy(rings);
        return error_set(error, -ENOMEM,
                         "cannot map a ring for each CPU: %s; raise `ulimit -l`, or run as root",
                         strerror(-r));
    }
    VECTOR_FOREACH(ring, &rings->rings)
        vector_push(&streams->streams, perf_ring_stream(*ring));
    VECTOR_FOREACH(doorbell, &rings->doorbells) {
        doorbell->stream = (struct stream){.peek = peek_nothing, .fd = perf_ring_stream(doorbell->ring)->fd};
        vector_push(&streams->streams, &doorbell->stream);
    }
    *ret = rings;
    return 0;
}

struct perf_event_attr process_rings_attributes(const struct process_rings *rings, enum ring_use use)
{
    struct perf_event_attr attributes = rings->reader.layout;

    if (use == RING_DOORBELL)
        attributes.sample_id_all = attributes.mmap2 = attributes.comm = attributes.comm_exec =
            attributes.ksymbol = 0;
    return attributes;
}

struct perf_ring *process_rings_of_cpu(const struct process_rings *rings, enum ring_use use, int cpu)
{
    return use == RING_DOORBELL ? rings->doorbells.items[cpu].ring : rings->rings.items[cpu];
}

void process_rings_begin_drain(struct process_rings *rings)
{
    if (!rings->are_silenced)
        VECTOR_FOREACH(doorbell, &rings->doorbells)
            perf_ring_empty(doorbell->ring);
}

/* After a silence one more drain is due, which lets the doorbells ring again. */
int64_t process_rings_end_drain(struct process_rings *rings, int64_t now)
{
    bool were_silenced = rings->are_silenced;

    rings->are_silenced = now < rings->silent_until;
    if (!rings->are_silenced)
        return were_silenced ? now : INT64_MAX;
    if (!were_silenced)
        VECTOR_FOREACH(doorbell, &rings->doorbells)
            perf_ring_block(doorbell->ring);
    return now + POLL_INTERVAL;
}

static void preview_record(void *context, struct reader record)
{
    struct preview *preview = context;
    struct reader fields = record;
    struct perf_event_header header;

    /* The records of interest all begin with a pid. In that of a fork, the new thread comes third. */
    reader_copy(&fields, &header, sizeof(header));
    if (reader_u32(&fields) != preview->pid && header.type != PERF_RECORD_LOST)
        return;
    reader_u32(&fields);

    bool is_exec = (header.type == PERF_RECORD_COMM && header.misc & PERF_RECORD_MISC_COMM_EXEC) ||
                   (header.type == PERF_RECORD_FORK && reader_u32(&fields) == preview->pid);
    if (is_exec || header.type == PERF_RECORD_MMAP2 || header.type == PERF_RECORD_LOST) {
        int64_t after = perf_record_time(preview->layout, record) + 1;

        preview->changes.until = MAX(preview->changes.until, after);
        preview->changes.has_exec |= is_exec;
    }
}

struct pending_changes process_rings_pending_changes(struct process_rings *rings, uint32_t pid)
{
    struct preview preview = {&rings->reader.layout, .pid = pid};
    bool is_full = false;

    VECTOR_FOREACH(ring, &rings->rings)
        is_full |= perf_ring_preview(*ring, preview_record, &preview);
    if (is_full)
        preview.changes.until = clock_monotonic();
    return preview.changes;
}
