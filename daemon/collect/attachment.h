/* The open perf events of a scope. Each target (a thread, a cgroup or the host) has, on each CPU, one
 * event for process records and one for each kind of sample. */
#pragma once

#include "collect/backend.h"

struct attachment_plan {
    const struct scope *scope;
    int cpu_count;
    const struct event_type *events;
    struct backend *const *backends;                /* one for each event */
    const struct perf_event_attr *event_attributes; /* likewise */
    size_t event_count;
    struct process_rings *process_rings;
};

struct attachment;

/* Process records flow at once, samples after attachment_enable(). Keeps the pointers in plan. */
int attachment_create(const struct attachment_plan *plan, struct attachment **ret, struct error *error);
void attachment_enable(struct attachment *attachment);
void attachment_destroy(struct attachment *attachment);

/* On a processor with two kinds of core, a hardware event may be known to only one. These count the CPUs. */
struct cpu_support {
    int able, unable;
};

struct cpu_support attachment_support(const struct attachment *attachment, size_t event);

/* What one of the plan's events has counted in the scope's pids and their later children. */
uint64_t attachment_count(const struct attachment *attachment, size_t event);

/* The samples that have not fitted into perf's rings; 0 before Linux 6.0. */
uint64_t attachment_count_lost(const struct attachment *attachment);

/* Events of a cgroup or the host die when their CPU goes offline. This opens them where they are missing, and
 * returns whether it opened any. They then wait for attachment_enable(). */
bool attachment_follow_cpus(struct attachment *attachment);

/* Closes them all, for when the scope's cgroups have changed. */
void attachment_close_cpus(struct attachment *attachment);
