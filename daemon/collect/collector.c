#include "collect/collector.h"

#include <time.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "collect/attachment.h"
#include "collect/cpus.h"
#include "collect/event_plan.h"
#include "collect/procfs.h"
#include "collect/shortfall.h"
#include "collect/thread_pins.h"

/* Slewing moves both clocks alike, so a larger change of their difference is a step. */
#define CLOCK_STEP MILLISECOND

#define CPU_CHECK_INTERVAL (5 * SECOND)

struct collector {
    struct scope scope;
    int cpu_count;
    bool reads_runtimes;
    struct event_plan plan;
    struct buffer note;

    struct stream_set streams;
    struct process_rings *process_rings;
    struct backend *bpf, *perf;        /* either may be NULL */
    VECTOR(struct backend *) backends; /* by event */
    struct attachment *attachment;
    struct thread_pins pins;
    struct shortfall *shortfall; /* or NULL */

    struct record_sink sink;
    uint32_t waiting_command;
    int64_t wall_offset;
    int64_t next_cpu_check, next_drain;
    bool scope_has_changed;
};

static void add_note(struct collector *collector, const char *text)
{
    buffer_printf(&collector->note, "%s%s", collector->note.size > 0 ? "; " : "", text);
}

static void filter_record(void *context, const struct record *record)
{
    struct collector *collector = context;

    /* Pid 0 is the idle task, or a process outside the daemon's PID namespace. */
    if (record->pid == 0 && record->type != RECORD_LOST && record->type != RECORD_GAP &&
        record->type != RECORD_KERNEL_CODE)
        return;
    if (record->pid == collector->waiting_command) {
        if (record_has_sample(record))
            return;
        if (record->type == RECORD_COMM && record->comm.exec)
            collector->waiting_command = 0;
    }
    record_deliver(&collector->sink, record);
    if (collector->scope.pids.count > 0)
        thread_pins_apply(&collector->pins, record);
    if (collector->shortfall)
        shortfall_apply(collector->shortfall, record);
}

static uint64_t count_lost(void *context)
{
    return attachment_count_lost(((const struct collector *)context)->attachment);
}

/* The kernel runs BPF on a tracepoint for the whole host, whatever the scope; and for a precise event it
 * wants to walk the stack itself. */
static bool suits_bpf(const struct perf_event_attr *attributes)
{
    return attributes->type != PERF_TYPE_TRACEPOINT && attributes->precise_ip == 0;
}

static int create_backend(struct collector *collector, bool bpf, struct error *error)
{
    struct backend_options options = {
        .events = collector->plan.types.items,
        .event_count = collector->plan.types.count,
        .samples_per_second = collector->plan.samples_per_second,
        .cpu_count = collector->cpu_count,
        .scope = &collector->scope,
        .reads_runtimes = collector->reads_runtimes,
        .losses = {filter_record, collector},
        .count_lost = count_lost,
    };

    return bpf ? bpf_backend_create(&options, &collector->streams, &collector->bpf, error)
               : perf_backend_create(&options, &collector->streams, &collector->perf, error);
}

static int create_backends(struct collector *collector, const struct collector_options *options,
                           struct error *error)
{
    bool wants_bpf = !text_equal(options->backend, "perf");
    int r = wants_bpf ? create_backend(collector, true, error) : 0;

    if (!wants_bpf && options->off_cpu)
        return error_set(error, -EINVAL, "--off-cpu needs the bpf backend; leave out --backend perf");
    if (r < 0 && (options->off_cpu || text_equal(options->backend, "bpf"))) {
        error_prefix(error, "cannot use the bpf backend%s",
                     options->off_cpu ? ", which --off-cpu needs" : "");
        return r;
    }
    if (r < 0) {
        error_prefix(error, "not bpf");
        add_note(collector, error->message);
    }

    VECTOR_FOREACH(attributes, &collector->plan.attributes) {
        bool by_bpf = collector->bpf && suits_bpf(attributes);

        if (!by_bpf && !collector->perf) {
            r = create_backend(collector, false, error);
            if (r < 0)
                return r;
            if (collector->bpf)
                add_note(collector, "tracepoints and precise events go through perf rings");
        }
        vector_push(&collector->backends, by_bpf ? collector->bpf : collector->perf);
    }
    return 0;
}

static int attach(struct collector *collector, struct error *error)
{
    struct attachment_plan plan = {
        .scope = &collector->scope,
        .cpu_count = collector->cpu_count,
        .events = collector->plan.types.items,
        .backends = collector->backends.items,
        .event_attributes = collector->plan.attributes.items,
        .event_count = collector->plan.types.count,
        .process_rings = collector->process_rings,
    };
    int r = attachment_create(&plan, &collector->attachment, error);

    for (size_t i = 0; r == 0 && i < plan.event_count; i++) {
        struct cpu_support support = attachment_support(collector->attachment, i);
        AUTO_FREE char *note = xasprintf("%s is sampled on only %d of %d CPUs, as the others cannot count it",
                                         plan.events[i].name, support.able, support.able + support.unable);

        if (support.unable > 0)
            add_note(collector, note);
    }
    return r;
}

/* The memory that a user may lock grows with the CPUs that are online, so only they get rings. */
static void do_without_privilege(struct collector *collector)
{
    int online = cpus_count_online();

    add_note(collector, "without CAP_PERFMON only user space is sampled");
    if (online < collector->cpu_count) {
        buffer_printf(&collector->note, ", and no CPU from %d on, should one come online", online);
        collector->cpu_count = online;
    }
}

int collector_create(const struct collector_options *options, struct collector **ret, struct error *error)
{
    struct collector *collector = NEW(struct collector);

    collector->cpu_count = cpus_count_possible();
    collector->waiting_command = options->command;
    collector->reads_runtimes = options->reads_runtimes;

    int r = event_plan_make(&collector->plan, options, error);
    if (r == 0 && !collector->plan.sees_kernel)
        do_without_privilege(collector);
    if (r == 0)
        r = scope_open(options->pids, options->cgroups, options->is_resumed, &collector->scope, error);
    if (r == 0)
        r = process_rings_create(collector->cpu_count, collector->plan.sees_kernel, &collector->streams,
                                 &(struct record_sink){filter_record, collector}, &collector->process_rings,
                                 error);
    if (r == 0)
        r = create_backends(collector, options, error);
    if (r == 0 && options->add_pids)
        options->add_pids(&collector->scope.pids);
    if (r == 0)
        r = attach(collector, error);
    if (r < 0) {
        collector_destroy(collector);
        return r;
    }
    buffer_text(&collector->note);
    *ret = collector;
    return 0;
}

struct collector *collector_create_idle(const char *reason)
{
    struct collector *collector = NEW(struct collector);

    add_note(collector, reason);
    buffer_text(&collector->note);
    return collector;
}

void collector_add_stream(struct collector *collector, struct stream *stream)
{
    vector_push(&collector->streams.streams, stream);
}

void collector_destroy(struct collector *collector)
{
    if (!collector)
        return;
    shortfall_destroy(collector->shortfall);
    thread_pins_free(&collector->pins);
    attachment_destroy(collector->attachment);
    if (collector->bpf)
        collector->bpf->destroy(collector->bpf);
    if (collector->perf)
        collector->perf->destroy(collector->perf);
    vector_free(&collector->backends);
    process_rings_destroy(collector->process_rings);
    stream_set_free(&collector->streams);
    scope_close(&collector->scope);
    event_plan_free(&collector->plan);
    buffer_free(&collector->note);
    free(collector);
}

static void check_clock(struct collector *collector, int64_t now)
{
    int64_t offset = clock_wall_offset();

    if (llabs(offset - collector->wall_offset) < CLOCK_STEP)
        return;
    collector->wall_offset = offset;
    record_deliver(&collector->sink, &(struct record){RECORD_CLOCK, now, .clock = {offset}});
}

static void scan_processes(struct collector *collector, int64_t now)
{
    CLEANUP(u32_vector_free) u32_vector pids = {0};

    scope_list_processes(&collector->scope, &pids);
    VECTOR_FOREACH(pid, &pids)
        procfs_describe(*pid, now, &collector->sink);
}

static void enable(struct collector *collector, bool finds_sleepers)
{
    const struct event_type *last = &collector->plan.types.items[collector->plan.types.count - 1];

    attachment_enable(collector->attachment);
    if (finds_sleepers && last->kind == EVENT_OFF_CPU &&
        !bpf_backend_find_sleepers(collector->bpf, &(struct record_sink){filter_record, collector}))
        log_warning(
            "not all threads that were already asleep could be read; the others count from when they wake");
}

void collector_start(struct collector *collector, const struct record_sink *sink)
{
    int64_t now = clock_monotonic();

    collector->sink = *sink;
    check_clock(collector, now);
    if (!collector->attachment)
        return;

    /* The events were opened one after another, so the records until now are only some. */
    record_deliver(&collector->sink, &(struct record){RECORD_GAP, now, .gap = {now}});
    scan_processes(collector, now);
    collector->shortfall =
        shortfall_create(&collector->scope, &collector->plan, collector->cpu_count, collector->attachment);
    enable(collector, !collector->waiting_command);
}

int64_t collector_drain(struct collector *collector, bool for_reading)
{
    if (collector->shortfall)
        shortfall_read(collector->shortfall, for_reading);
    if (collector->process_rings)
        process_rings_begin_drain(collector->process_rings);

    int64_t now = clock_monotonic();
    check_clock(collector, now);
    stream_set_drain(&collector->streams, now, &(struct record_sink){filter_record, collector});
    if (collector->process_rings)
        collector->next_drain = process_rings_end_drain(collector->process_rings, now);

    uint64_t missing = collector->shortfall ? shortfall_take(collector->shortfall) : 0;
    if (missing > 0)
        record_deliver(&collector->sink,
                       &(struct record){RECORD_LOST, now, .lost = {LOSS_SHORT_THREADS, missing}});
    return now;
}

int64_t collector_next_drain(const struct collector *collector)
{
    return collector->next_drain ?: INT64_MAX;
}

bool collector_scope_has_changed(struct collector *collector)
{
    return collector->scope_has_changed |= scope_follow_cgroups(&collector->scope);
}

void collector_maintain(struct collector *collector, int64_t now)
{
    if (!collector->attachment)
        return;

    bool renews = collector_scope_has_changed(collector);
    collector->scope_has_changed = false;
    if (!renews && now < collector->next_cpu_check)
        return;
    collector->next_cpu_check = now + CPU_CHECK_INTERVAL;
    if (renews)
        attachment_close_cpus(collector->attachment);
    if (!attachment_follow_cpus(collector->attachment))
        return;

    /* While those events were not open, processes went unwatched. */
    int64_t opened = clock_monotonic();
    record_deliver(&collector->sink, &(struct record){RECORD_GAP, now, .gap = {opened}});
    if (renews)
        scan_processes(collector, opened);
    enable(collector, renews);
}

struct pending_changes collector_pending_changes(struct collector *collector, uint32_t pid)
{
    return collector->process_rings ? process_rings_pending_changes(collector->process_rings, pid)
                                    : (struct pending_changes){0};
}

const struct stream_set *collector_streams(const struct collector *collector)
{
    return &collector->streams;
}

const struct event_type *collector_events(const struct collector *collector, size_t *count)
{
    *count = collector->plan.types.count;
    return collector->plan.types.items;
}

struct collector_state collector_state(const struct collector *collector)
{
    const char *backend = collector->bpf ? "bpf" : collector->perf ? "perf" : NULL;

    return (struct collector_state){backend, (const char *)collector->note.data, collector->plan.sees_kernel,
                                    collector->bpf ? collector->bpf->sent_codes : NULL};
}

bool collector_has_targets(const struct collector *collector)
{
    CLEANUP(u32_vector_free) u32_vector pids = {0};

    if (scope_is_host(&collector->scope))
        return true;
    scope_list_processes(&collector->scope, &pids);
    VECTOR_FOREACH(pid, &pids)
        if (procfs_is_running(*pid))
            return true;
    return false;
}
