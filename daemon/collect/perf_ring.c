#include "collect/perf_ring.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "host/host.h"

/* After a loss, a record has to fit together with the one that counts the loss. */
#define LOSS_RECORD_ROOM 128

struct perf_ring {
    struct stream stream;
    struct ring_reader *reader;
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size, mapped_size;
    uint64_t tail;
    uint64_t head_when_full; /* where the head was when the ring was last seen full */
};

/* Bytes in one piece. Those that wrap around the ring's end are joined in room. */
static struct reader bytes_at(const struct perf_ring *ring, uint64_t position, size_t size, uint8_t *room)
{
    size_t offset = position & (ring->size - 1), before_end = ring->size - offset;

    if (size <= before_end)
        return reader_of(ring->data + offset, size);
    memcpy(room, ring->data + offset, before_end);
    memcpy(room + before_end, ring->data, size - before_end);
    return reader_of(room, size);
}

/* Records are aligned, so a header never wraps. */
static struct perf_event_header header_at(const struct perf_ring *ring, uint64_t position)
{
    struct perf_event_header header;

    memcpy(&header, ring->data + (position & (ring->size - 1)), sizeof(header));
    return header;
}

/* The kernel writes a record before it moves the head past it. */
static uint64_t read_head(const struct perf_ring *ring)
{
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_SEQ_CST);
}

static bool is_full(const struct perf_ring *ring, uint64_t tail, uint64_t head)
{
    return head - tail + ring->reader->largest_record + LOSS_RECORD_ROOM > ring->size;
}

static bool peek(struct stream *stream, int64_t *time)
{
    const size_t sample_time_end = sizeof(struct perf_event_header) + 4 * sizeof(uint64_t);
    struct perf_ring *ring = (struct perf_ring *)stream;

    if (read_head(ring) == ring->tail)
        return false;

    struct perf_event_header header = header_at(ring, ring->tail);
    size_t needed = header.type == PERF_RECORD_SAMPLE ? MIN(header.size, sample_time_end) : header.size;
    *time = perf_record_time(&ring->reader->layout, bytes_at(ring, ring->tail, needed, ring->reader->joined));
    return true;
}

/* Reports a loss where it begins, right after the last record that had room. */
static void look_for_overflow(struct perf_ring *ring, uint64_t old_tail, int64_t time)
{
    struct ring_reader *reader = ring->reader;
    uint64_t head = read_head(ring);
    int64_t until;

    if (is_full(ring, old_tail, head))
        ring->head_when_full = head;
    if (ring->tail == head && head == ring->head_when_full)
        reader->overflow(reader->context, time, clock_monotonic(), false);
    else if (ring->tail != head && header_at(ring, ring->tail).type == PERF_RECORD_LOST &&
             peek(&ring->stream, &until))
        reader->overflow(reader->context, time, until, true);
}

static void pop(struct stream *stream, const struct record_sink *sink)
{
    struct perf_ring *ring = (struct perf_ring *)stream;
    struct ring_reader *reader = ring->reader;
    size_t size = header_at(ring, ring->tail).size;
    struct reader bytes = bytes_at(ring, ring->tail, size, reader->joined);

    if (perf_record_parse(arch_native(), &reader->layout, bytes, &reader->parsed) > 0 &&
        reader->accept(reader->context, &reader->parsed))
        record_deliver(sink, &reader->parsed.record);

    /* The record is read in place, and the kernel overwrites it once the tail has moved. The head must be
     * read after this store, or the ring could fill unseen in between. */
    ring->tail += size;
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_SEQ_CST);
    look_for_overflow(ring, ring->tail - size, reader->parsed.record.time);
}

bool perf_ring_preview(struct perf_ring *ring, ring_visitor visit, void *context)
{
    uint8_t room[PERF_RECORD_MAX_SIZE];
    uint64_t head = read_head(ring);

    for (uint64_t position = ring->tail; position != head;) {
        size_t size = header_at(ring, position).size;

        visit(context, bytes_at(ring, position, size, room));
        position += size;
    }
    return head != ring->tail && (is_full(ring, ring->tail, head) || head == ring->head_when_full);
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

void perf_ring_empty(struct perf_ring *ring)
{
    uint64_t head = read_head(ring);

    if (ring->control->data_tail != head)
        __atomic_store_n(&ring->control->data_tail, head, __ATOMIC_SEQ_CST);
}

void perf_ring_block(struct perf_ring *ring)
{
    __atomic_store_n(&ring->control->data_tail, read_head(ring) + 1 - ring->size, __ATOMIC_SEQ_CST);
}
