/* How samples get from perf events to the daemon. The collector opens the events, the same way for every
 * backend, so a scope means the same in all. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"
#include "collect/process_rings.h"
#include "collect/scope.h"

struct backend_options {
    const struct event_type *events; /* off-cpu, if it is there, is the last */
    size_t event_count;
    unsigned samples_per_second; /* expected of one busy CPU, all events together */
    int cpu_count;               /* those that could ever be online */
    struct scope *scope;
    bool reads_runtimes;

    /* For losses that no record tells of. count_lost() takes the context of this sink, and returns what
     * attachment_count_lost() does. */
    struct record_sink losses;
    uint64_t (*count_lost)(void *context);
};

/* An event that has been opened, but not enabled. */
struct opened_event {
    int fd;
    int cpu;
    size_t event;                   /* an index into backend_options.events */
    bool by_pid;                    /* its samples repeat a cgroup's wherever the scope covers that too */
    struct perf_ring *process_ring; /* its CPU's */
};

/* The first member of whatever implements it. */
struct backend {
    /* Adds to an event's attributes what the backend needs of it. */
    void (*prepare)(const struct backend *backend, struct perf_event_attr *attributes);

    /* Makes the event's samples appear in the backend's streams. Returns 0 or a negative errno value. */
    int (*connect)(struct backend *backend, const struct opened_event *event);

    void (*destroy)(struct backend *backend);

    uint64_t *sent_codes; /* see SENT_CODE_SLOTS; NULL if it cannot read runtimes */
};

/* Each adds its streams to the set, and keeps the pointers in options. */
int perf_backend_create(const struct backend_options *options, struct stream_set *streams,
                        struct backend **ret, struct error *error);
int bpf_backend_create(const struct backend_options *options, struct stream_set *streams,
                       struct backend **ret, struct error *error);

/* For off-CPU time, once its events are enabled: delivers a blocked record for each thread of the scope that
 * is already asleep. Returns false if it gave up waiting for a process's memory. */
bool bpf_backend_find_sleepers(struct backend *backend, const struct record_sink *sink);
