/* A made-up host that yields records. The same options always give the same records.
 *
 * Its processes run programs named service-0, service-1 and so on, the first the busiest; short ones run
 * job-0 and so on. All map this very executable, so their frames have real names, lines and inlined calls.
 * Every stack starts in main. Of their leaves, 30% are in hot_loop and 10% in warm_loop. */
#pragma once

#include <jansson.h>

#include "model/record.h"

struct host_options {
    uint64_t seed;
    uint64_t processes, threads; /* alive at once; in each */
    uint64_t programs;
    uint64_t stacks, depth; /* distinct ones of each program; their frames, at most */
    uint64_t sites;         /* distinct addresses, of all programs */
    int64_t churn;          /* a short process is replaced this often; 0 for never */
    int64_t period;         /* a sample's weight */
};

struct synthetic_host;

/* Delivers the first processes at once. Copies its arguments. */
struct synthetic_host *synthetic_host_create(const struct host_options *options,
                                             const struct record_sink *sink, int64_t now);
void synthetic_host_destroy(struct synthetic_host *host);

/* Delivers one sample. A spike's is in the function planted_spike of the program spiker. */
void synthetic_host_sample(struct synthetic_host *host, int64_t now, uint32_t cpu, bool spike);

/* How many samples were delivered: "samples", and the objects "programs" and "functions". */
json_t *synthetic_host_totals(const struct synthetic_host *host);
