/* Samples through perf's own rings, one a CPU. The kernel reserves the full size of a stack copy in every
 * record, however little of it is used, so these rings are large. */
#include <sys/ioctl.h>

#include "base/text.h"
#include "collect/backend.h"
#include "collect/cgroup_v1.h"
#include "collect/perf_ring.h"

/* The most that the kernel allows. It shortens the copy by as much as the rest of the record needs. */
#define STACK_COPY_SIZE 65528

#define SMALLEST_RING (256 * KIB)
#define LARGEST_RING (8 * MIB)
#define ALL_RINGS (64 * MIB)

struct perf_backend {
    struct backend backend;
    struct backend_options options;
    VECTOR(struct perf_ring *) rings; /* by CPU */
    struct hash_map events;           /* the kernel's id for an opened event: its index * 2 + by_pid */
    struct ring_reader reader;
    uint64_t lost_in_records, lost_reported;
    bool has_cgroup_v1;
};

static void prepare(const struct backend *backend, struct perf_event_attr *attributes)
{
    (void)backend;
    attributes->sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                              PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |
                              PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CGROUP;
    attributes->sample_id_all = 1;
    attributes->exclude_callchain_user = 1;
    /* Recent kernels want privilege for a kernel call chain even where no sample can have one. */
    attributes->exclude_callchain_kernel = attributes->exclude_kernel;
    attributes->sample_regs_user = arch_native()->perf_registers;
    attributes->sample_stack_user = STACK_COPY_SIZE;
}

static int connect_event(struct backend *backend, const struct opened_event *event)
{
    struct perf_backend *perf = (struct perf_backend *)backend;
    uint64_t id = 0;

    if (ioctl(event->fd, PERF_EVENT_IOC_ID, &id) < 0)
        return negative_errno();
    hash_map_put(&perf->events, id)->number = event->event * 2 + event->by_pid;
    return perf_ring_attach(perf->rings.items[event->cpu], event->fd);
}

/* Of all samples lost so far, those that have not been reported. */
static uint64_t take_unreported(struct perf_backend *perf, uint64_t lost)
{
    uint64_t news = lost - MIN(lost, perf->lost_reported);

    perf->lost_reported += news;
    return news;
}

/* The events are asked, because the record that counts the loss comes only with the next sample on that CPU.
 * That may be never, or after this drain, when the loss would already have been put down to short threads. */
static void report_overflow(void *context, int64_t since, int64_t until, bool is_counted)
{
    struct perf_backend *perf = context;
    const struct record_sink *sink = &perf->options.losses;
    uint64_t count = take_unreported(perf, perf->options.count_lost(sink->context));

    (void)until;
    (void)is_counted;
    if (count > 0)
        record_deliver(sink, &(struct record){RECORD_LOST, since, .lost = {LOSS_SAMPLES, count}});
}

static bool accept_record(void *context, struct perf_record *parsed)
{
    struct perf_backend *perf = context;
    struct sample_record *sample = &parsed->record.sample;

    if (parsed->record.type == RECORD_LOST && parsed->record.lost.what == LOSS_SAMPLES) {
        perf->lost_in_records += parsed->record.lost.count;
        parsed->record.lost.count = take_unreported(perf, perf->lost_in_records);
        return parsed->record.lost.count > 0;
    }
    if (parsed->record.type != RECORD_SAMPLE)
        return true;

    const struct hash_entry *entry = hash_map_find(&perf->events, parsed->id);
    if (!entry)
        return false;
    sample->event = &perf->options.events[entry->number / 2];
    if (perf->has_cgroup_v1)
        sample->cgroup_id = CGROUP_UNNUMBERED;
    return !(entry->number % 2 && scope_covers_cgroup(perf->options.scope, sample->cgroup_id));
}

static void destroy_rings(struct perf_backend *perf)
{
    VECTOR_FOREACH(ring, &perf->rings)
        perf_ring_destroy(*ring);
    vector_free(&perf->rings);
}

static void destroy(struct backend *backend)
{
    struct perf_backend *perf = (struct perf_backend *)backend;

    destroy_rings(perf);
    hash_map_free(&perf->events);
    free(perf);
}

static int create_rings(struct perf_backend *perf, size_t size)
{
    for (int cpu = 0; cpu < perf->options.cpu_count; cpu++) {
        int r = perf_ring_create(cpu, size, size / 4, &perf->reader, vector_at(&perf->rings, (size_t)cpu));

        if (r < 0) {
            destroy_rings(perf);
            return r;
        }
    }
    return 0;
}

/* A second's worth of samples, if that fits. */
static size_t wanted_ring_size(const struct backend_options *options)
{
    size_t size = SMALLEST_RING;

    while (size < (size_t)options->samples_per_second * PERF_RECORD_MAX_SIZE && size < LARGEST_RING &&
           size * 2 * (size_t)options->cpu_count <= ALL_RINGS)
        size *= 2;
    return size;
}

int perf_backend_create(const struct backend_options *options, struct stream_set *streams,
                        struct backend **ret, struct error *error)
{
    struct perf_backend *perf = NEW(struct perf_backend);
    size_t size = wanted_ring_size(options);
    int r;

    perf->backend = (struct backend){prepare, connect_event, .destroy = destroy};
    perf->options = *options;
    perf->has_cgroup_v1 = cgroup_v1_is_used();
    perf->reader.accept = accept_record;
    perf->reader.overflow = report_overflow;
    perf->reader.largest_record = PERF_RECORD_MAX_SIZE;
    perf->reader.context = perf;
    prepare(&perf->backend, &perf->reader.layout);

    while (((r = create_rings(perf, size)) == -EPERM || r == -ENOMEM) && size > SMALLEST_RING)
        size /= 2;
    if (r < 0) {
        destroy(&perf->backend);
        return error_set(error, r,
                         "cannot map a ring of %s for each CPU: %s; raise `ulimit -l`, or run as root",
                         format_size(size).text, strerror(-r));
    }

    VECTOR_FOREACH(ring, &perf->rings)
        vector_push(&streams->streams, perf_ring_stream(*ring));
    *ret = &perf->backend;
    return 0;
}
