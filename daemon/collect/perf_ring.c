#include "collect/perf_ring.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "host/host.h"

struct perf_ring {
    struct stream stream;
    struct ring_reader *reader;
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size, mapped_size;
    uint64_t tail;
};

/* The first size bytes at the tail, in one piece. */
static struct reader bytes_at_tail(struct perf_ring *ring, size_t size)
{
    size_t offset = ring->tail & (ring->size - 1), before_end = ring->size - offset;

    if (size <= before_end)
        return reader_of(ring->data + offset, size);
    memcpy(ring->reader->joined, ring->data + offset, before_end);
    memcpy(ring->reader->joined + before_end, ring->data, size - before_end);
    return reader_of(ring->reader->joined, size);
}

static struct perf_event_header header_at_tail(struct perf_ring *ring)
{
    struct perf_event_header header;
    struct reader bytes = bytes_at_tail(ring, sizeof(header));

    reader_copy(&bytes, &header, sizeof(header));
    return header;
}

static bool peek(struct stream *stream, int64_t *time)
{
    const size_t sample_time_end = sizeof(struct perf_event_header) + 4 * sizeof(uint64_t);
    struct perf_ring *ring = (struct perf_ring *)stream;

    /* Acquire: the kernel writes a record before it moves the head past it. */
    if (__atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) == ring->tail)
        return false;

    struct perf_event_header header = header_at_tail(ring);
    size_t needed = header.type == PERF_RECORD_SAMPLE ? MIN(header.size, sample_time_end) : header.size;
    *time = perf_record_time(&ring->reader->layout, bytes_at_tail(ring, needed));
    return true;
}

static void pop(struct stream *stream, const struct record_sink *sink)
{
    struct perf_ring *ring = (struct perf_ring *)stream;
    struct ring_reader *reader = ring->reader;
    size_t size = header_at_tail(ring).size;

    if (perf_record_parse(&reader->layout, bytes_at_tail(ring, size), &reader->parsed) > 0 &&
        reader->accept(reader->context, &reader->parsed))
        record_deliver(sink, &reader->parsed.record);

    /* Release: the record is read in place, and the kernel overwrites it once the tail has moved. */
    ring->tail += size;
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

static void *map_ring(int fd, size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (memory != MAP_FAILED || errno != EPERM)
        return memory;
    if (host_lend_ring(fd, size) == 0)
        memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    host_lend_ring(-1, 0);
    errno = EPERM;
    return memory;
}

int perf_ring_create(int cpu, size_t size, size_t wake_size, struct ring_reader *reader,
                     struct perf_ring **ret)
{
    struct perf_event_attr owner = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
        .wakeup_watermark = (uint32_t)wake_size,
    };
    AUTO_CLOSE int fd = host_open_event(&owner, &(struct event_target){.cpu = cpu, .cgroup_fd = -1});
    if (fd < 0)
        return fd;

    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    void *memory = map_ring(fd, page_size + size);
    if (memory == MAP_FAILED)
        return negative_errno();

    *ret = NEW(struct perf_ring);
    **ret = (struct perf_ring){
        .stream = {peek, pop, take_fd(&fd)},
        .reader = reader,
        .control = memory,
        .data = (uint8_t *)memory + page_size,
        .size = size,
        .mapped_size = page_size + size,
    };
    return 0;
}

void perf_ring_destroy(struct perf_ring *ring)
{
    if (!ring)
        return;
    munmap(ring->control, ring->mapped_size);
    closep(&ring->stream.fd);
    free(ring);
}

int perf_ring_attach(struct perf_ring *ring, int event_fd)
{
    return ioctl(event_fd, PERF_EVENT_IOC_SET_OUTPUT, ring->stream.fd) < 0 ? negative_errno() : 0;
}

struct stream *perf_ring_stream(struct perf_ring *ring)
{
    return &ring->stream;
}
