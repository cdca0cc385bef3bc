/* Samples through the programs in bpf/, which write to one ring for all CPUs. */
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "bpf/interpreter.h"
#include "collect/backend.h"
#include "collect/bpf_ring.h"
#include "collect/cgroup_v1.h"
#include "collect/cgroupfs.h"
#include "host/channel.h"
#include "host/host.h"

#define SMALLEST_RING (4 * MIB)
#define LARGEST_RING (64 * MIB)
#define SLEEPER_PATIENCE (2 * SECOND)
#define TYPICAL_RECORD (16 * KIB)
#define LARGEST_RECORD (sizeof(struct sampler_stack) + (size_t)SAMPLER_MAX_PAGES * SAMPLER_PAGE)
#define SENT_CODES_SIZE (SENT_CODE_SLOTS * sizeof(uint64_t))

_Static_assert(sizeof(((struct sampler_stack *)NULL)->registers) <= sizeof(struct registers),
               "room for the registers");

struct bpf_backend {
    struct backend backend;
    struct stream stream;
    struct backend_options options;
    bool lacks_cgroup_v2;
    int parts[SAMPLER_PART_COUNT];
    struct bpf_ring ring;
    const volatile struct sampler_counters *counters;
    uint64_t losses_reported;
};

static struct bpf_backend *backend_of(struct stream *stream)
{
    return (struct bpf_backend *)((char *)stream - offsetof(struct bpf_backend, stream));
}

/* The event's only records are those of throttling, and they go to the ring of process records. */
static void prepare(const struct backend *backend, struct perf_event_attr *attributes)
{
    (void)backend;
    attributes->sample_type = PROCESS_RECORD_FIELDS;
    attributes->sample_id_all = 1;
}

/* A slot is an event's index, doubled; plus one if its samples may repeat others. */
static int connect_event(struct backend *backend, const struct opened_event *event)
{
    struct bpf_backend *bpf = (struct bpf_backend *)backend;
    bool may_repeat = event->by_pid && bpf->options.scope->cgroups.count > 0;
    size_t part = bpf->options.events[event->event].kind == EVENT_OFF_CPU ? SAMPLER_PART_LEAVE_CPU
                                                                          : event->event * 2 + may_repeat;

    if (ioctl(event->fd, PERF_EVENT_IOC_SET_BPF, bpf->parts[part]) < 0)
        return negative_errno();
    return perf_ring_attach(event->process_ring, event->fd);
}

static bool peek(struct stream *stream, int64_t *time)
{
    struct reader bytes;

    if (!bpf_ring_peek(&backend_of(stream)->ring, &bytes))
        return false;
    *time = (int64_t)reader_u64(&bytes);
    return true;
}

static struct memory_copy read_pages(struct reader *bytes, uint64_t address, size_t pages)
{
    const uint8_t *data = reader_bytes(bytes, pages * SAMPLER_PAGE);

    return (struct memory_copy){address, data, data ? pages * SAMPLER_PAGE : 0};
}

static void deliver_stack(struct record *record, struct reader bytes, const struct record_sink *sink)
{
    const size_t fixed_size = offsetof(struct sampler_stack, kernel);
    uint64_t kernel[SAMPLER_KERNEL_DEPTH];
    struct sampler_stack fixed;
    struct stack_copy copy = {.arch = arch_native()};

    reader_copy(&bytes, &fixed, fixed_size);
    record->sample.kernel = (struct call_chain){kernel, MIN(fixed.kernel_depth, SAMPLER_KERNEL_DEPTH)};
    reader_copy(&bytes, kernel, record->sample.kernel.depth * sizeof(uint64_t));
    reader_seek(&bytes, sizeof(fixed));
    record->sample.sections = reader_slice(&bytes, fixed.sections_size);
    reader_bytes(&bytes, -fixed.sections_size % SAMPLER_PAGE);

    memcpy(&copy.registers, fixed.registers, sizeof(fixed.registers));
    copy.stack = read_pages(&bytes, fixed.stack_address, fixed.stack_pages);
    copy.other = read_pages(&bytes, fixed.other_address, fixed.other_pages);
    copy.resume_ip = fixed.resume_ip;
    copy.resume_sp = fixed.resume_sp;
    copy.resume_link = fixed.resume_link;
    copy.code = (struct memory_copy){copy.registers.value[copy.arch->ip], fixed.code, sizeof(fixed.code)};

    if (fixed.user == SAMPLER_USER_64 || (fixed.user == SAMPLER_USER_32 && arch_narrow_copy(&copy)))
        record->sample.copy = &copy;
    else
        record->sample.user_cut = fixed.user != SAMPLER_USER_NONE;
    record_deliver(sink, record);
}

static void deliver(struct bpf_backend *bpf, struct reader bytes, const struct record_sink *sink)
{
    const struct backend_options *options = &bpf->options;
    struct sampler_head head;

    reader_copy(&bytes, &head, sizeof(head));
    if (head.type == SAMPLER_SECTIONS) {
        record_deliver(sink, &(struct record){RECORD_SECTIONS, (int64_t)head.time, head.pid, head.tid,
                                              .sections = reader_slice(&bytes, reader_left(&bytes))});
        return;
    }
    reader_seek(&bytes, 0);

    struct record record = {
        RECORD_SAMPLE, (int64_t)head.time, head.pid, head.tid,
        .sample = {.cpu = head.cpu,
                   .count = 1,
                   .weight = head.weight,
                   .cgroup_id = bpf->lacks_cgroup_v2 ? CGROUP_UNNUMBERED : head.cgroup_id}};
    if (head.type == SAMPLER_SAMPLE) {
        record.sample.event = &options->events[head.source / 2];
        if (head.source % 2 && scope_covers_cgroup(options->scope, head.cgroup_id))
            return;
    } else {
        record.type = head.type == SAMPLER_BLOCKED  ? RECORD_BLOCKED
                      : head.type == SAMPLER_WAITED ? RECORD_WAITED
                                                    : RECORD_WAITING;
        record.sample.event = &options->events[options->event_count - 1];
        record.sample.place = head.source;
    }

    if (head.type == SAMPLER_WAITED || head.type == SAMPLER_WAITING)
        record_deliver(sink, &record);
    else
        deliver_stack(&record, bytes, sink);
}

static void pop(struct stream *stream, const struct record_sink *sink)
{
    struct bpf_backend *bpf = backend_of(stream);
    uint64_t lost = bpf->counters->lost;
    struct reader bytes;
    int64_t time;

    /* The ring was full when these were lost, so there is always a record to report them with. */
    if (lost != bpf->losses_reported && peek(stream, &time)) {
        record_deliver(
            sink, &(struct record){RECORD_LOST, time, .lost = {LOSS_SAMPLES, lost - bpf->losses_reported}});
        bpf->losses_reported = lost;
    }
    if (bpf_ring_peek(&bpf->ring, &bytes)) {
        deliver(bpf, bytes, sink);
        bpf_ring_consume(&bpf->ring);
    }
}

/* Returns size, or 0 at the end, or -ETIMEDOUT. */
static int receive(int socket, void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        if (!channel_await(socket, SLEEPER_PATIENCE))
            return -ETIMEDOUT;

        ssize_t got = read(socket, (char *)data + done, size - done);
        if (got <= 0)
            return 0;
        done += (size_t)got;
    }
    return (int)size;
}

bool bpf_backend_find_sleepers(struct backend *backend, const struct record_sink *sink)
{
    struct bpf_backend *bpf = (struct bpf_backend *)backend;
    CLEANUP(u32_vector_free) u32_vector pids = {0};
    AUTO_FREE struct sampler_stack *record = xcalloc(1, LARGEST_RECORD);
    AUTO_CLOSE int socket = host_open_sleepers();
    int r;

    scope_list_processes(bpf->options.scope, &pids);
    vector_push(&pids, 0);
    if (socket < 0 || send(socket, pids.items, pids.count * sizeof(uint32_t), MSG_NOSIGNAL) < 0)
        return false;
    while ((r = receive(socket, record, sizeof(*record))) > 0) {
        size_t size = (size_t)MIN(record->stack_pages, SAMPLER_MAX_PAGES) * SAMPLER_PAGE;

        if (receive(socket, record + 1, size) != (int)size)
            return false;
        deliver(bpf, reader_of(record, sizeof(*record) + size), sink);
    }
    return r == 0 && pids.count <= SAMPLER_SLEEPING_PROCESSES;
}

static void destroy(struct backend *backend)
{
    struct bpf_backend *bpf = (struct bpf_backend *)backend;

    bpf_ring_unmap(&bpf->ring);
    if (bpf->counters)
        munmap((void *)bpf->counters, sizeof(*bpf->counters));
    if (backend->sent_codes)
        munmap(backend->sent_codes, SENT_CODES_SIZE);
    for (size_t i = 0; i < SAMPLER_PART_COUNT; i++)
        closep(&bpf->parts[i]);
    free(bpf);
}

/* The ring holds half a second of typical samples. If it is far larger than that, it may fill further
 * before the daemon is woken. */
static struct sampler_settings settings_for(const struct backend_options *options)
{
    bool off_cpu = options->events[options->event_count - 1].kind == EVENT_OFF_CPU;
    size_t wanted = (size_t)options->cpu_count * options->samples_per_second * TYPICAL_RECORD / 2,
           size = SMALLEST_RING;
    struct stat namespace = {0};

    while (size < wanted && size < LARGEST_RING)
        size *= 2;
    (void)stat("/proc/self/ns/pid", &namespace);
    return (struct sampler_settings){
        .ring_size = (uint32_t)size,
        .wake_size = (uint32_t)(wanted < size / 4 ? size / 8 * 5 : MIN(size / 4, 2 * MIB)),
        .pid_namespace = namespace.st_ino,
        .slots = (uint32_t)(options->event_count - off_cpu) * 2 -
                 (options->scope->pids.count == 0 || options->scope->cgroups.count == 0),
        .off_cpu = off_cpu,
        .interpreters = options->reads_runtimes,
    };
}

static int explain_refusal(int code, struct error *error)
{
    if (code == -EPERM)
        return error_set(error, code, "loading BPF takes CAP_BPF and CAP_PERFMON; run as root");
    if (access("/sys/kernel/btf/vmlinux", F_OK) < 0)
        return error_set(error, -EOPNOTSUPP, "the kernel was built without BTF (CONFIG_DEBUG_INFO_BTF)");
    return error_set(error, -EOPNOTSUPP,
                     "the kernel refused the BPF programs, which need Linux 5.15: %s "
                     "(PERFCONV_BPF_LOG=1 shows why)",
                     strerror(-code));
}

static int map_parts(struct bpf_backend *bpf, size_t ring_size)
{
    void *counters =
        mmap(NULL, sizeof(*bpf->counters), PROT_READ, MAP_SHARED, bpf->parts[SAMPLER_PART_COUNTERS], 0);

    if (counters == MAP_FAILED)
        return negative_errno();
    bpf->counters = counters;

    void *sent_codes = mmap(NULL, SENT_CODES_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
                            bpf->parts[SAMPLER_PART_SENT_CODES], 0);
    if (sent_codes == MAP_FAILED)
        return negative_errno();
    bpf->backend.sent_codes = sent_codes;
    return bpf_ring_map(bpf->parts[SAMPLER_PART_RING], ring_size, LARGEST_RECORD, &bpf->ring);
}

/* The programs give the numbers of v2, which a host with v1 may have beside it. */
static bool lacks_cgroup_v2(void)
{
    AUTO_CLOSE int root = cgroupfs_open_root();

    return root < 0 && cgroup_v1_is_used();
}

int bpf_backend_create(const struct backend_options *options, struct stream_set *streams,
                       struct backend **ret, struct error *error)
{
    struct sampler_settings settings = settings_for(options);

    if (settings.slots > SAMPLER_SLOTS)
        return error_set(error, -E2BIG, "BPF takes at most %d events at once", SAMPLER_SLOTS / 2);
    int r = host_load_sampler(&settings);
    if (r < 0)
        return explain_refusal(r, error);

    struct bpf_backend *bpf = NEW(struct bpf_backend);
    bpf->backend = (struct backend){prepare, connect_event, .destroy = destroy};
    bpf->options = *options;
    bpf->lacks_cgroup_v2 = lacks_cgroup_v2();
    for (unsigned part = 0; part < SAMPLER_PART_COUNT; part++)
        bpf->parts[part] = host_open_sampler_part(part);
    host_release_sampler();

    r = map_parts(bpf, settings.ring_size);
    if (r < 0) {
        destroy(&bpf->backend);
        return error_set(error, -ENOMEM, "cannot map the BPF ring: %s", strerror(-r));
    }
    bpf->stream = (struct stream){peek, pop, bpf->parts[SAMPLER_PART_RING]};
    vector_push(&streams->streams, &bpf->stream);
    *ret = &bpf->backend;
    return 0;
}
