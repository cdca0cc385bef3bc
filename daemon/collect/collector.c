#include "collect/collector.h"

#include <sys/sysinfo.h>
#include <time.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/attachment.h"
#include "collect/event_name.h"
#include "collect/procfs.h"
#include "collect/refusal.h"

/* Holds the records of a few hundred process starts. */
#define PROCESS_RING_SIZE (256 * KIB)

/* Slewing moves both clocks alike, so a larger change of their difference is a step. */
#define CLOCK_STEP MILLISECOND

#define RESCAN_INTERVAL (5 * SECOND)

/* A tracepoint is sampled every time it is passed. Rings are sized as if that were this often. */
#define TRACEPOINT_RATE 10000
#define OFF_CPU_RATE 500

struct collector {
    struct scope scope;
    int cpu_count;
    string_vector event_names;
    VECTOR(struct event_type) events;
    VECTOR(struct perf_event_attr) event_attributes;
    unsigned samples_per_second;
    bool sees_kernel;
    struct buffer note;

    struct stream_set streams;
    struct ring_reader process_reader;
    VECTOR(struct perf_ring *) process_rings;
    struct backend *bpf, *perf;        /* either may be NULL */
    VECTOR(struct backend *) backends; /* by event */
    struct attachment *attachment;

    struct record_sink sink;
    uint32_t waiting_command;
    int64_t wall_offset;
    bool records_lost;
    int64_t next_rescan;
};

static void add_note(struct collector *collector, const char *text)
{
    buffer_printf(&collector->note, "%s%s", collector->note.size > 0 ? "; " : "", text);
}

/* Tries the least that sampling needs, with and without the kernel's side. */
static int probe_permission(struct collector *collector, struct error *error)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .disabled = 1};
    struct event_target self = {.cpu = -1, .cgroup_fd = -1};
    AUTO_CLOSE int fd = host_open_event(&attributes, &self);

    collector->sees_kernel = fd >= 0;
    if (fd >= 0)
        return 0;
    attributes.exclude_kernel = attributes.exclude_hv = 1;
    fd = host_open_event(&attributes, &self);
    if (fd < 0)
        return refusal_explain(fd, "anything", &attributes, &self, error);
    add_note(collector, "without CAP_PERFMON only user space is sampled");
    return 0;
}

static int add_event(struct collector *collector, const char *name, unsigned frequency, struct error *error)
{
    struct perf_event_attr attributes;

    VECTOR_FOREACH(known, &collector->event_names)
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

    vector_push(&collector->event_names, xstrdup(name));
    vector_push(&collector->events,
                event_type_of(collector->event_names.items[collector->events.count], &attributes));
    vector_push(&collector->event_attributes, attributes);
    collector->samples_per_second += attributes.freq ? frequency : TRACEPOINT_RATE;
    return 0;
}

/* The BPF program that notes a thread's blocking runs on this event, and so keeps to the scope. */
static void add_off_cpu(struct collector *collector)
{
    vector_push(&collector->events, (struct event_type){"off-cpu", EVENT_OFF_CPU, UNIT_NANOSECONDS});
    vector_push(&collector->event_attributes,
                (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
                                         .sample_period = 1,
                                         .use_clockid = 1,
                                         .clockid = CLOCK_MONOTONIC});
    collector->samples_per_second += OFF_CPU_RATE;
}

static int plan_events(struct collector *collector, const struct collector_options *options,
                       struct error *error)
{
    long highest = kernel_setting("perf_event_max_sample_rate", 100000);
    int r = 0;

    for (size_t i = 0; r == 0 && i < options->events->count; i++)
        r = add_event(collector, options->events->items[i], options->frequency, error);
    if (options->off_cpu)
        add_off_cpu(collector);
    if (r == 0)
        r = probe_permission(collector, error);
    if (r < 0)
        return r;
    if (options->frequency > highest)
        return error_set(error, -ERANGE, "cannot sample at %u Hz: kernel.perf_event_max_sample_rate is %ld",
                         options->frequency, highest);

    /* Events that can only happen in the kernel are left as they are, to be refused with a reason. */
    VECTOR_FOREACH(attributes, &collector->event_attributes) {
        bool in_scheduler =
            attributes->type == PERF_TYPE_SOFTWARE && (attributes->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                                       attributes->config == PERF_COUNT_SW_CPU_MIGRATIONS);

        if (!collector->sees_kernel && !attributes->exclude_user && !in_scheduler &&
            attributes->type != PERF_TYPE_TRACEPOINT)
            attributes->exclude_kernel = attributes->exclude_hv = 1;
    }
    return 0;
}

static bool accept_process_record(void *context, struct perf_record *parsed)
{
    struct collector *collector = context;

    if (parsed->record.type == RECORD_LOST) {
        parsed->record.lost.what = LOSS_PROCESS_RECORDS;
        collector->records_lost = true;
    }
    return true;
}

/* These rings wake the daemon for every record, so that a binary is opened before it can be deleted. */
static int create_process_rings(struct collector *collector, struct error *error)
{
    collector->process_reader.accept = accept_process_record;
    collector->process_reader.context = collector;
    collector->process_reader.layout = (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PROCESS_RECORD_FIELDS,
        .sample_id_all = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .ksymbol = collector->sees_kernel,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    for (int cpu = 0; cpu < collector->cpu_count; cpu++) {
        struct perf_ring *ring;
        int r = perf_ring_create(cpu, PROCESS_RING_SIZE, 1, &collector->process_reader, &ring);

        if (r < 0)
            return error_set(error, -ENOMEM,
                             "cannot map a ring for CPU %d: %s; raise `ulimit -l`, or run as root", cpu,
                             strerror(-r));
        vector_push(&collector->process_rings, ring);
        vector_push(&collector->streams.streams, perf_ring_stream(ring));
    }
    return 0;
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
        .events = collector->events.items,
        .event_count = collector->events.count,
        .samples_per_second = collector->samples_per_second,
        .cpu_count = collector->cpu_count,
        .scope = &collector->scope,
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

    VECTOR_FOREACH(attributes, &collector->event_attributes) {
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
        .events = collector->events.items,
        .backends = collector->backends.items,
        .event_attributes = collector->event_attributes.items,
        .event_count = collector->events.count,
        .process_attributes = &collector->process_reader.layout,
        .process_rings = collector->process_rings.items,
    };

    return attachment_create(&plan, &collector->attachment, error);
}

int collector_create(const struct collector_options *options, struct collector **ret, struct error *error)
{
    struct collector *collector = NEW(struct collector);

    collector->cpu_count = get_nprocs_conf();
    collector->waiting_command = options->command;

    int r = plan_events(collector, options, error);
    if (r == 0)
        r = scope_open(options->pids, options->cgroups, &collector->scope, error);
    if (r == 0)
        r = create_process_rings(collector, error);
    if (r == 0)
        r = create_backends(collector, options, error);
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
    attachment_destroy(collector->attachment);
    if (collector->bpf)
        collector->bpf->destroy(collector->bpf);
    if (collector->perf)
        collector->perf->destroy(collector->perf);
    vector_free(&collector->backends);
    VECTOR_FOREACH(ring, &collector->process_rings)
        perf_ring_destroy(*ring);
    vector_free(&collector->process_rings);
    stream_set_free(&collector->streams);
    scope_close(&collector->scope);
    string_vector_free(&collector->event_names);
    vector_free(&collector->events);
    vector_free(&collector->event_attributes);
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
    collector->records_lost = false;
    collector->next_rescan = now + RESCAN_INTERVAL;
}

void collector_start(struct collector *collector, const struct record_sink *sink)
{
    int64_t now = clock_monotonic();

    collector->sink = *sink;
    check_clock(collector, now);
    if (!collector->attachment)
        return;
    scan_processes(collector, now);
    attachment_enable(collector->attachment);
}

static void filter_record(void *context, const struct record *record)
{
    struct collector *collector = context;

    /* Pid 0 is the idle task, or a process outside the daemon's PID namespace. */
    if (record->pid == 0 && record->type != RECORD_LOST && record->type != RECORD_KERNEL_CODE)
        return;
    if (record->pid == collector->waiting_command) {
        if (record->type == RECORD_SAMPLE || record->type == RECORD_BLOCKED || record->type == RECORD_WAITED)
            return;
        if (record->type == RECORD_COMM && record->comm.exec)
            collector->waiting_command = 0;
    }
    record_deliver(&collector->sink, record);
}

int64_t collector_drain(struct collector *collector)
{
    int64_t now = clock_monotonic();

    check_clock(collector, now);
    stream_set_drain(&collector->streams, now, &(struct record_sink){filter_record, collector});
    if (collector->records_lost && now >= collector->next_rescan)
        scan_processes(collector, now);
    return now;
}

void collector_maintain(struct collector *collector)
{
    if (collector->attachment)
        attachment_follow_cpus(collector->attachment);
}

const struct stream_set *collector_streams(const struct collector *collector)
{
    return &collector->streams;
}

struct collector_state collector_state(const struct collector *collector)
{
    const char *backend = collector->bpf ? "bpf" : collector->perf ? "perf" : NULL;

    return (struct collector_state){backend, (const char *)collector->note.data, collector->sees_kernel};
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
