/* The rings, one a CPU, through which the kernel tells of mappings, names, forks and exits.
 *
 * The daemon must hear of a mapping at once, to open the file before it is deleted. But a record that wakes
 * it costs the program an interrupt, and a ring cannot change its mind about waking. So these rings wake only
 * when they fill up, and each CPU also has a doorbell: a ring of one page that gets mappings, forks and exits
 * a second time, and is never read. While a program makes those without pause, the doorbells are silenced and
 * the daemon looks every few milliseconds instead. */
#pragma once

#include "base/error.h"
#include "collect/perf_ring.h"

/* What every record in these rings ends with. */
#define PROCESS_RECORD_FIELDS (PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

/* What the records that are still waiting say of one process. */
struct pending_changes {
    int64_t until; /* its mappings may have changed before this time; 0 if they have not changed */
    bool has_exec; /* it has gone on to another program, or its pid to another process */
};

struct process_rings;

enum ring_use {
    RING_OF_RECORDS,
    RING_DOORBELL,
    RING_USE_COUNT
};

/* Adds its streams to the set. Copies gaps, the sink for news of records that did not fit. */
int process_rings_create(int cpu_count, bool is_privileged, struct stream_set *streams,
                         const struct record_sink *gaps, struct process_rings **ret, struct error *error);
void process_rings_destroy(struct process_rings *rings);

/* Of the events that write to them. */
struct perf_event_attr process_rings_attributes(const struct process_rings *rings, enum ring_use use);
struct perf_ring *process_rings_of_cpu(const struct process_rings *rings, enum ring_use use, int cpu);

/* Call the first before the clock is read for a drain. The second returns when the next is due even without a
 * wake-up, or INT64_MAX. */
void process_rings_begin_drain(struct process_rings *rings);
int64_t process_rings_end_drain(struct process_rings *rings, int64_t now);

struct pending_changes process_rings_pending_changes(struct process_rings *rings, uint32_t pid);
