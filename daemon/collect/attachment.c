#include "collect/attachment.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "collect/procfs.h"
#include "collect/refusal.h"

/* How often to start over when a process makes threads while its threads are being attached to. */
#define ATTACH_ATTEMPTS 5

/* Stands for an index into the plan's events. */
#define NOT_SAMPLING SIZE_MAX

/* This kind of core cannot count the event. perf_event_open() itself never gives this value. */
#define LACKED_BY_CORE (-EXDEV)

struct event_fd {
    int fd;
    size_t event;
};

typedef VECTOR(struct event_fd) fd_vector;

/* What read() gives. */
struct event_reading {
    uint64_t count;
    uint64_t lost; /* only with PERF_FORMAT_LOST */
};

enum ability {
    ABILITY_UNTRIED,
    ABILITY_ABLE,
    ABILITY_UNABLE,
};

struct cpu_events {
    VECTOR(enum ability) abilities; /* by event */
    fd_vector fds;
    int witness;           /* an event of the whole CPU, whose clock stops for good if the CPU goes offline */
    uint64_t witness_time; /* that clock, when last read */
};

struct attachment {
    struct attachment_plan plan;
    fd_vector thread_fds;
    struct cpu_events *cpus;
    uint64_t lost_by_closed; /* samples of events that are no longer open */
};

static void close_from(fd_vector *fds, size_t first)
{
    while (fds->count > first)
        close(fds->items[--fds->count].fd);
}

static void enable_all(const fd_vector *fds)
{
    VECTOR_FOREACH(opened, fds)
        (void)ioctl(opened->fd, PERF_EVENT_IOC_ENABLE, 0);
}

/* It includes the threads that inherited the event, living or not. */
static struct event_reading read_event(int fd)
{
    struct event_reading reading = {0};

    return read(fd, &reading, sizeof(reading)) > 0 ? reading : (struct event_reading){0};
}

static uint64_t count_lost(const fd_vector *fds)
{
    uint64_t lost = 0;

    VECTOR_FOREACH(opened, fds)
        if (opened->event != NOT_SAMPLING)
            lost += read_event(opened->fd).lost;
    return lost;
}

/* -ESRCH if the thread has ended, -ENODEV if the CPU is offline, or LACKED_BY_CORE; these have no message. */
static int open_event(const struct attachment_plan *plan, size_t event, struct perf_event_attr attributes,
                      const struct event_target *target, fd_vector *fds, struct error *error)
{
    const char *name = plan->events[event == NOT_SAMPLING ? 0 : event].name;

    attributes.inherit = target->tid > 0;

    int fd = host_open_event(&attributes, target);
    if (fd >= 0)
        vector_push(fds, (struct event_fd){fd, event});
    if (fd >= 0 || fd == -ESRCH || (fd == -ENODEV && attributes.type == PERF_TYPE_SOFTWARE))
        return fd;
    if (fd == -ENOENT && attributes.type != PERF_TYPE_SOFTWARE && attributes.type != PERF_TYPE_TRACEPOINT)
        return LACKED_BY_CORE;
    return refusal_explain(fd, name, &attributes, target, error);
}

static int check_connection(int r, struct error *error)
{
    return r < 0 ? error_set(error, -EIO, "cannot connect a perf event to its ring: %s", strerror(-r)) : 0;
}

static int attach_records(struct attachment *attachment, const struct event_target *target, fd_vector *fds,
                          struct error *error)
{
    const struct attachment_plan *plan = &attachment->plan;
    int r = 0;

    for (enum ring_use use = 0; r == 0 && use < RING_USE_COUNT; use++) {
        int fd = open_event(plan, NOT_SAMPLING, process_rings_attributes(plan->process_rings, use), target,
                            fds, error);
        if (fd < 0)
            return fd;
        r = perf_ring_attach(process_rings_of_cpu(plan->process_rings, use, target->cpu), fd);
    }
    return check_connection(r, error);
}

static int attach_samples(struct attachment *attachment, const struct event_target *target, fd_vector *fds,
                          struct error *error)
{
    const struct attachment_plan *plan = &attachment->plan;
    struct perf_ring *ring = process_rings_of_cpu(plan->process_rings, RING_OF_RECORDS, target->cpu);
    int r = 0;

    for (size_t i = 0; r == 0 && i < plan->event_count; i++) {
        struct perf_event_attr attributes = plan->event_attributes[i];
        struct backend *backend = plan->backends[i];

        attributes.disabled = 1;
        backend->prepare(backend, &attributes);
        int fd = open_event(plan, i, attributes, target, fds, error);
        if (fd < 0 && fd != LACKED_BY_CORE)
            return fd;
        *vector_at(&attachment->cpus[target->cpu].abilities, i) = fd < 0 ? ABILITY_UNABLE : ABILITY_ABLE;
        if (fd < 0)
            continue;
        r = backend->connect(backend, &(struct opened_event){fd, target->cpu, i, target->tid > 0, ring});
    }
    return check_connection(r, error);
}

static int attach_target(struct attachment *attachment, const struct event_target *target, fd_vector *fds,
                         struct error *error)
{
    return attach_records(attachment, target, fds, error) ?: attach_samples(attachment, target, fds, error);
}

static int attach_threads(struct attachment *attachment, const u32_vector *tids,
                          __typeof__(attach_target) *attach, struct error *error)
{
    VECTOR_FOREACH(tid, tids)
        for (int cpu = 0; cpu < attachment->plan.cpu_count; cpu++) {
            int r = attach(attachment, &(struct event_target){cpu, (int)*tid, -1}, &attachment->thread_fds,
                           error);

            if (r < 0 && r != -ESRCH && r != -ENODEV)
                return r;
        }
    return 0;
}

static bool has_new_threads(uint32_t pid, const u32_vector *known)
{
    CLEANUP(u32_vector_free) u32_vector now = {0};
    size_t next = 0;

    /* Both lists are in order of creation. */
    procfs_list_threads(pid, &now);
    VECTOR_FOREACH(tid, &now) {
        while (next < known->count && known->items[next] != *tid)
            next++;
        if (next == known->count)
            return true;
    }
    return false;
}

/* A thread born meanwhile may or may not have inherited its parent's events. Attaching to it could count it
 * twice and leaving it could miss it, so the process is attached to afresh. */
static int attach_process(struct attachment *attachment, uint32_t pid, struct error *error)
{
    size_t first = attachment->thread_fds.count;

    for (int attempt = 1;; attempt++) {
        CLEANUP(u32_vector_free) u32_vector tids = {0};

        procfs_list_threads(pid, &tids);

        /* A child that is forked meanwhile inherits only the events so far. In this order, it cannot be
         * sampled on one CPU while its mappings on another go unreported. */
        int r = attach_threads(attachment, &tids, attach_records, error)
                    ?: attach_threads(attachment, &tids, attach_samples, error);
        if (r < 0 || attempt == ATTACH_ATTEMPTS || !has_new_threads(pid, &tids))
            return r;
        close_from(&attachment->thread_fds, first);
    }
}

static void detach_cpu(struct attachment *attachment, int cpu)
{
    struct cpu_events *events = &attachment->cpus[cpu];

    attachment->lost_by_closed += count_lost(&events->fds);
    close_from(&events->fds, 0);
    closep(&events->witness);
    events->witness_time = 0;
}

static int attach_cpu(struct attachment *attachment, int cpu, struct error *error)
{
    const struct attachment_plan *plan = &attachment->plan;
    struct cpu_events *events = &attachment->cpus[cpu];
    struct event_target whole_cpu = {cpu, -1, -1};
    int r = scope_is_host(plan->scope) ? attach_target(attachment, &whole_cpu, &events->fds, error) : 0;

    VECTOR_FOREACH(cgroup, &plan->scope->cgroups)
        if (r == 0 && cgroup->fd >= 0)
            r = attach_target(attachment, &(struct event_target){cpu, -1, cgroup->fd}, &events->fds, error);
    if (r < 0) {
        detach_cpu(attachment, cpu);
        return r == -ENODEV ? 0 : r;
    }

    struct perf_event_attr nothing = {.type = PERF_TYPE_SOFTWARE,
                                      .config = PERF_COUNT_SW_DUMMY,
                                      .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING};
    if (events->fds.count > 0)
        events->witness = host_open_event(&nothing, &whole_cpu);
    return 0;
}

int attachment_create(const struct attachment_plan *plan, struct attachment **ret, struct error *error)
{
    struct attachment *attachment = NEW(struct attachment);
    int r = 0;

    attachment->plan = *plan;
    attachment->cpus = xcalloc((size_t)plan->cpu_count, sizeof(struct cpu_events));
    for (int cpu = 0; cpu < plan->cpu_count; cpu++)
        attachment->cpus[cpu].witness = -1;

    for (int cpu = 0; r == 0 && cpu < plan->cpu_count; cpu++)
        r = attach_cpu(attachment, cpu, error);
    for (size_t i = 0; r == 0 && i < plan->scope->pids.count; i++)
        r = attach_process(attachment, plan->scope->pids.items[i], error);
    for (size_t i = 0; r == 0 && i < plan->event_count; i++) {
        struct cpu_support support = attachment_support(attachment, i);

        if (support.able == 0 && support.unable > 0)
            r = refusal_explain(-ENOENT, plan->events[i].name, &plan->event_attributes[i],
                                &(struct event_target){.cgroup_fd = -1}, error);
    }
    if (r < 0) {
        attachment_destroy(attachment);
        return r;
    }
    *ret = attachment;
    return 0;
}

void attachment_enable(struct attachment *attachment)
{
    enable_all(&attachment->thread_fds);
    for (int cpu = 0; cpu < attachment->plan.cpu_count; cpu++)
        enable_all(&attachment->cpus[cpu].fds);
}

void attachment_destroy(struct attachment *attachment)
{
    if (!attachment)
        return;
    close_from(&attachment->thread_fds, 0);
    vector_free(&attachment->thread_fds);
    for (int cpu = 0; cpu < attachment->plan.cpu_count; cpu++) {
        detach_cpu(attachment, cpu);
        vector_free(&attachment->cpus[cpu].fds);
        vector_free(&attachment->cpus[cpu].abilities);
    }
    free(attachment->cpus);
    free(attachment);
}

struct cpu_support attachment_support(const struct attachment *attachment, size_t event)
{
    struct cpu_support support = {0};

    for (int cpu = 0; cpu < attachment->plan.cpu_count; cpu++) {
        __auto_type abilities = &attachment->cpus[cpu].abilities;
        enum ability ability = event < abilities->count ? abilities->items[event] : ABILITY_UNTRIED;

        support.able += ability == ABILITY_ABLE;
        support.unable += ability == ABILITY_UNABLE;
    }
    return support;
}

uint64_t attachment_count(const struct attachment *attachment, size_t event)
{
    uint64_t count = 0;

    VECTOR_FOREACH(opened, &attachment->thread_fds)
        if (opened->event == event)
            count += read_event(opened->fd).count;
    return count;
}

uint64_t attachment_count_lost(const struct attachment *attachment)
{
    uint64_t lost = attachment->lost_by_closed + count_lost(&attachment->thread_fds);

    for (int cpu = 0; cpu < attachment->plan.cpu_count; cpu++)
        lost += count_lost(&attachment->cpus[cpu].fds);
    return lost;
}

static bool events_are_alive(struct cpu_events *events)
{
    uint64_t reading[2]; /* the count, and the time running */

    if (events->witness < 0)
        return events->fds.count > 0;
    if (read(events->witness, reading, sizeof(reading)) != sizeof(reading) ||
        reading[1] == events->witness_time)
        return false;
    events->witness_time = reading[1];
    return true;
}

bool attachment_follow_cpus(struct attachment *attachment)
{
    bool opened = false;

    for (int cpu = 0; cpu < attachment->plan.cpu_count; cpu++) {
        struct cpu_events *events = &attachment->cpus[cpu];
        struct error error;

        if (events_are_alive(events))
            continue;
        detach_cpu(attachment, cpu);
        if (attach_cpu(attachment, cpu, &error) < 0)
            log_warning("CPU %d: %s", cpu, error.message);
        opened |= events->fds.count > 0;
    }
    return opened;
}

void attachment_close_cpus(struct attachment *attachment)
{
    for (int cpu = 0; cpu < attachment->plan.cpu_count; cpu++)
        detach_cpu(attachment, cpu);
}
