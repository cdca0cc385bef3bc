/* Live collection: opens the events, describes what is already running, and delivers all records in time
 * order. One thread calls collector_drain() on a timer, and whenever a stream's descriptor is readable. */
#pragma once

#include "base/error.h"
#include "collect/process_rings.h"
#include "collect/stream.h"

struct collector_options {
    const char *backend; /* auto, bpf or perf */
    unsigned frequency;
    const string_vector *events;
    bool off_cpu;
    const u32_vector *pids;
    const string_vector *cgroups;
    bool is_resumed;  /* a pid that has ended, or a cgroup that is missing, is no error */
    uint32_t command; /* a process whose samples count only after its next exec, or 0 */
    bool reads_runtimes;

    /* May be NULL. Adds to the pids, at the last moment before they are attached to. */
    void (*add_pids)(u32_vector *pids);
};

struct collector_state {
    const char *backend; /* NULL for an idle collector */
    const char *note;    /* why it is this backend, and what it cannot see; or "" */
    bool sees_kernel;
    uint64_t *sent_codes; /* that of the BPF backend, or NULL */
};

struct collector;

/* Opens everything, and delivers nothing yet. */
int collector_create(const struct collector_options *options, struct collector **ret, struct error *error);
void collector_destroy(struct collector *collector);

/* One without a backend, which only merges the streams that it is given. reason becomes its note. */
struct collector *collector_create_idle(const char *reason);

/* Borrows the stream. */
void collector_add_stream(struct collector *collector, struct stream *stream);

/* Delivers the clock and the running processes, and begins to sample. Copies sink. */
void collector_start(struct collector *collector, const struct record_sink *sink);

/* Delivers all that happened before the call, and returns that time. If the store is about to be read, the
 * count of missing samples is brought up to date too. */
int64_t collector_drain(struct collector *collector, bool for_reading);

/* When to drain even if no stream has become readable, or INT64_MAX. */
int64_t collector_next_drain(const struct collector *collector);

/* Whether a cgroup has come or gone. Ask twice a second; if so, drain and call collector_maintain(). */
bool collector_scope_has_changed(struct collector *collector);

/* Follows CPUs and cgroups that come and go. Call it after a drain, with its time. */
void collector_maintain(struct collector *collector, int64_t now);

/* What a process has done since the last record that was delivered. A sink may ask this too. */
struct pending_changes collector_pending_changes(struct collector *collector, uint32_t pid);

const struct stream_set *collector_streams(const struct collector *collector);
const struct event_type *collector_events(const struct collector *collector, size_t *count);
struct collector_state collector_state(const struct collector *collector);

/* Whether any process is in the scope, but for later children of its pids. */
bool collector_has_targets(const struct collector *collector);
