#include "collect/shortfall.h"

#include <math.h>

#include "base/clock.h"
#include "collect/family_times.h"

/* A process's CPU time cannot be read once it has gone, so it is read often while threads end. Reading may
 * take one part in READING_TIME_DIVISOR of the time. */
#define SHORTEST_INTERVAL (20 * MILLISECOND)
#define LONGEST_INTERVAL SECOND
#define READING_TIME_DIVISOR 200

/* What may be missing without a report. /proc rounds each of a process's four times down to a hundredth of a
 * second, and running threads are part of the way to their next samples. */
#define TOLERATED_SHARE 0.03
#define TOLERATED_TIME (40 * MILLISECOND)
#define TOLERATED_SAMPLES 4

/* The kernel splits time between user space and itself by sampling, at least this often. */
#define SCHEDULER_TICK (10 * MILLISECOND)

/* The comparison begins anew once it spans both of these, so that a long calm hides no later shortfall. */
#define WINDOW_TIME (10 * SECOND)
#define WINDOW_SAMPLES 1000

struct reading {
    struct cpu_times accounted;
    int64_t counted; /* by the event itself, which leaves out the last moments of each thread */
};

struct shortfall {
    const struct attachment *attachment;
    const struct event_type *event;
    size_t event_index;
    bool samples_user, samples_kernel;
    int64_t period;

    /* A thread can leave a period unfinished on each CPU, and its exit is not sampled. What is missing beyond
     * that has another cause, such as a hypervisor. */
    int64_t most_per_thread, explicable;

    struct family_times family;
    struct reading first, last; /* of the window */
    int64_t seen, reported;     /* samples in the window; those lost from rings count as seen */
    int64_t last_read, pause;
    bool thread_ended, has_new_reading;
};

static bool is_clock(const struct event_type *event)
{
    return event->kind == EVENT_COUNTER && event->unit == UNIT_NANOSECONDS;
}

struct shortfall *shortfall_create(const struct scope *scope, const struct event_plan *plan, int cpu_count,
                                   const struct attachment *attachment)
{
    size_t index = 0;

    while (index < plan->types.count && !is_clock(&plan->types.items[index]))
        index++;
    if (scope->pids.count == 0 || index == plan->types.count)
        return NULL;

    const struct perf_event_attr *attributes = &plan->attributes.items[index];
    struct shortfall *shortfall = NEW(struct shortfall);
    *shortfall = (struct shortfall){
        .attachment = attachment,
        .event = &plan->types.items[index],
        .event_index = index,
        .samples_user = !attributes->exclude_user,
        .samples_kernel = !attributes->exclude_kernel,
        .period = SECOND / (int64_t)attributes->sample_freq,
        .most_per_thread = cpu_count + 1,
    };
    VECTOR_FOREACH(pid, &scope->pids) {
        struct process_stat stat;

        if (procfs_stat(*pid, &stat))
            shortfall->explicable += stat.thread_count * shortfall->most_per_thread;
    }
    family_times_start(&shortfall->family, &scope->pids);
    return shortfall;
}

void shortfall_destroy(struct shortfall *shortfall)
{
    if (!shortfall)
        return;
    family_times_free(&shortfall->family);
    free(shortfall);
}

void shortfall_apply(struct shortfall *shortfall, const struct record *record)
{
    if (record->type == RECORD_SAMPLE && record->sample.event == shortfall->event) {
        shortfall->seen++;
        family_times_add(&shortfall->family, record->pid);
    } else if (record->type == RECORD_FORK) {
        shortfall->explicable += shortfall->most_per_thread;
        family_times_add(&shortfall->family, record->fork.parent_pid);
    } else if (record->type == RECORD_EXIT) {
        shortfall->thread_ended = true;
    } else if (record->type == RECORD_LOST && record->lost.what == LOSS_SAMPLES) {
        shortfall->seen += (int64_t)record->lost.count;
    }
}

void shortfall_read(struct shortfall *shortfall, bool is_urgent)
{
    int64_t now = clock_monotonic(),
            interval = shortfall->thread_ended ? SHORTEST_INTERVAL : LONGEST_INTERVAL;

    if (!is_urgent && now - shortfall->last_read < MAX(interval, shortfall->pause))
        return;

    /* The cost is taken in CPU time, since a wait for a CPU would pass for work. */
    int64_t began = clock_of_thread();
    family_times_read(&shortfall->family);
    shortfall->last = (struct reading){
        shortfall->family.total, (int64_t)attachment_count(shortfall->attachment, shortfall->event_index)};
    shortfall->last_read = now;
    shortfall->pause = (clock_of_thread() - began) * READING_TIME_DIVISOR;
    shortfall->thread_ended = false;
    shortfall->has_new_reading = true;
}

/* The time in the window that should have been sampled, and by how much chance can make that wrong. */
static int64_t time_due(const struct shortfall *shortfall, double *uncertainty)
{
    int64_t user = shortfall->last.accounted.user - shortfall->first.accounted.user;
    int64_t kernel = shortfall->last.accounted.kernel - shortfall->first.accounted.kernel;

    /* Each is a lower bound: children that nobody waits for are in no account. */
    *uncertainty = 0;
    if (shortfall->samples_user && shortfall->samples_kernel)
        return MAX(user + kernel, shortfall->last.counted - shortfall->first.counted);

    /* Three standard deviations of the kernel's sampling and the event's together. */
    *uncertainty = 3 * sqrt((double)user * (double)kernel / (double)(user + kernel + 1) *
                            (double)(SCHEDULER_TICK + shortfall->period));
    return shortfall->samples_user ? user : kernel;
}

uint64_t shortfall_take(struct shortfall *shortfall)
{
    double uncertainty;

    if (!shortfall->has_new_reading)
        return 0;
    shortfall->has_new_reading = false;

    int64_t time = time_due(shortfall, &uncertainty), due = time / shortfall->period;
    int64_t missing = MIN(due - shortfall->seen, shortfall->reported + shortfall->explicable);
    double tolerated = TOLERATED_SAMPLES + (TOLERATED_SHARE * (double)time + TOLERATED_TIME + uncertainty) /
                                               (double)shortfall->period;
    int64_t news = (double)missing > tolerated ? MAX(missing - shortfall->reported, 0) : 0;

    shortfall->reported += news;
    shortfall->explicable -= news;
    if (time >= WINDOW_TIME && due >= WINDOW_SAMPLES) {
        int64_t surplus = shortfall->seen + shortfall->reported - due;

        shortfall->first = shortfall->last;
        shortfall->reported = 0;

        /* A small surplus is from after the reading, and so belongs to the next window. */
        shortfall->seen = MIN(MAX(surplus, 0), due / 10);
    }
    return (uint64_t)news;
}
