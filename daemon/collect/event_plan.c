#include "collect/event_plan.h"

#include <time.h>

#include "base/file.h"
#include "base/text.h"
#include "collect/event_name.h"
#include "collect/refusal.h"

/* A tracepoint is sampled every time it is passed. Rings are sized as if that were this often. */
#define TRACEPOINT_RATE 10000
#define OFF_CPU_RATE 500

/* Tries the least that sampling needs, with and without the kernel's side. */
static int probe_permission(struct event_plan *plan, struct error *error)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .disabled = 1};
    struct event_target self = {.cpu = -1, .cgroup_fd = -1};
    AUTO_CLOSE int fd = host_open_event(&attributes, &self);

    plan->sees_kernel = fd >= 0;
    if (fd >= 0)
        return 0;
    attributes.exclude_kernel = attributes.exclude_hv = 1;
    fd = host_open_event(&attributes, &self);
    if (fd < 0)
        return refusal_explain(fd, "anything", &attributes, &self, error);
    return 0;
}

/* From Linux 6.0 on, an event can be asked how many samples it has lost. */
static uint64_t probe_read_format(void)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_DUMMY,
                                         .read_format = PERF_FORMAT_LOST,
                                         .exclude_kernel = 1,
                                         .exclude_hv = 1};
    AUTO_CLOSE int fd = host_open_event(&attributes, &(struct event_target){.cpu = -1, .cgroup_fd = -1});

    return fd >= 0 ? PERF_FORMAT_LOST : 0;
}

static int add_event(struct event_plan *plan, const char *name, unsigned frequency, struct error *error)
{
    struct perf_event_attr attributes;

    VECTOR_FOREACH(known, &plan->names)
        if (text_equal(*known, name))
            return 0;
    int r = event_name_parse(name, &attributes, error);
    if (r < 0)
        return r;

    attributes.freq = attributes.type != PERF_TYPE_TRACEPOINT;
    attributes.sample_freq = attributes.freq ? frequency : 1;
    attributes.use_clockid = 1;
    attributes.clockid = CLOCK_MONOTONIC;
    /* Hardware refuses this bit; its idle samples are dropped on arrival instead. */
    attributes.exclude_idle = attributes.type == PERF_TYPE_SOFTWARE;

    vector_push(&plan->names, xstrdup(name));
    vector_push(&plan->types, event_type_of(plan->names.items[plan->types.count], &attributes));
    vector_push(&plan->attributes, attributes);
    plan->samples_per_second += attributes.freq ? frequency : TRACEPOINT_RATE;
    return 0;
}

/* The BPF program that notes a thread's blocking runs on this event, and so keeps to the scope. */
static void add_off_cpu(struct event_plan *plan)
{
    vector_push(&plan->types, (struct event_type){OFF_CPU_EVENT_NAME, EVENT_OFF_CPU, UNIT_NANOSECONDS});
    vector_push(&plan->attributes, (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                                            .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
                                                            .sample_period = 1,
                                                            .use_clockid = 1,
                                                            .clockid = CLOCK_MONOTONIC});
    plan->samples_per_second += OFF_CPU_RATE;
}

int event_plan_make(struct event_plan *plan, const struct collector_options *options, struct error *error)
{
    long highest = kernel_setting("perf_event_max_sample_rate", 100000);
    int r = 0;

    for (size_t i = 0; r == 0 && i < options->events->count; i++)
        r = add_event(plan, options->events->items[i], options->frequency, error);
    if (options->off_cpu)
        add_off_cpu(plan);
    if (r == 0)
        r = probe_permission(plan, error);
    if (r < 0)
        return r;
    if (options->frequency > highest)
        return error_set(error, -ERANGE, "cannot sample at %u Hz: kernel.perf_event_max_sample_rate is %ld",
                         options->frequency, highest);

    uint64_t read_format = probe_read_format();
    VECTOR_FOREACH(attributes, &plan->attributes)
        attributes->read_format = read_format;

    /* Events that can only happen in the kernel are left as they are, to be refused with a reason. */
    VECTOR_FOREACH(attributes, &plan->attributes) {
        bool in_scheduler =
            attributes->type == PERF_TYPE_SOFTWARE && (attributes->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                                       attributes->config == PERF_COUNT_SW_CPU_MIGRATIONS);

        if (!plan->sees_kernel && !attributes->exclude_user && !in_scheduler &&
            attributes->type != PERF_TYPE_TRACEPOINT)
            attributes->exclude_kernel = attributes->exclude_hv = 1;
    }
    return 0;
}

void event_plan_free(struct event_plan *plan)
{
    string_vector_free(&plan->names);
    vector_free(&plan->types);
    vector_free(&plan->attributes);
}
