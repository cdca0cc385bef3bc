/* The rings, one a CPU, through which the kernel tells of mappings, names, forks and exits. */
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

/* Adds its streams to the set. Copies gaps, the sink for news of records that did not fit. */
int process_rings_create(int cpu_count, bool is_privileged, struct stream_set *streams,
                         const struct record_sink *gaps, struct process_rings **ret, struct error *error);
void process_rings_destroy(struct process_rings *rings);

/* Of the events that write to them. */
const struct perf_event_attr *process_rings_attributes(const struct process_rings *rings);
struct perf_ring *process_rings_of_cpu(const struct process_rings *rings, int cpu);

struct pending_changes process_rings_pending_changes(struct process_rings *rings, uint32_t pid);
