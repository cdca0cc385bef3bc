#include "collect/bpf_ring.h"

#include <linux/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

/* A record is written in microseconds, unless a hypervisor takes its CPU away. */
#define WRITER_PATIENCE (200 * MICROSECOND)

int bpf_ring_map(int fd, size_t size, size_t largest_record, struct bpf_ring *ret)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);

    /* The kernel offers the data twice in a row, so that no record wraps. Only the overhang is mapped. */
    size_t mapped_size = page + size + (largest_record / page + 2) * page;
    void *consumer = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (consumer == MAP_FAILED)
        return negative_errno();

    void *producer = mmap(NULL, mapped_size, PROT_READ, MAP_SHARED, fd, (off_t)page);
    if (producer == MAP_FAILED) {
        int r = negative_errno();

        munmap(consumer, page);
        return r;
    }
    *ret = (struct bpf_ring){consumer, producer, (uint8_t *)producer + page, size, mapped_size, 0};
    return 0;
}

void bpf_ring_unmap(struct bpf_ring *ring)
{
    if (!ring->consumer)
        return;
    munmap(ring->consumer, (size_t)sysconf(_SC_PAGESIZE));
    munmap((void *)ring->producer, ring->mapped_size);
    *ring = (struct bpf_ring){0};
}

/* Finished records may be waiting behind one that is not, and must not be overtaken by other streams. */
static uint32_t await_length(const uint32_t *header)
{
    /* Acquire: the writer clears the busy bit after writing the record. */
    uint32_t length = __atomic_load_n(header, __ATOMIC_ACQUIRE);

    if (length & BPF_RINGBUF_BUSY_BIT)
        for (int64_t end = clock_monotonic() + WRITER_PATIENCE;
             length & BPF_RINGBUF_BUSY_BIT && clock_monotonic() < end;)
            length = __atomic_load_n(header, __ATOMIC_ACQUIRE);
    return length;
}

bool bpf_ring_peek(struct bpf_ring *ring, struct reader *ret)
{
    if (*ring->consumer == __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE))
        return false;

    const uint8_t *record = ring->data + (*ring->consumer & (ring->size - 1));
    uint32_t length = await_length((const uint32_t *)record);
    if (length & BPF_RINGBUF_BUSY_BIT)
        return false;

    /* The sampler discards nothing, so the other flag is never set. */
    ring->current_size = (BPF_RINGBUF_HDR_SZ + length + 7) & ~(size_t)7;
    *ret = reader_of(record + BPF_RINGBUF_HDR_SZ, length);
    return true;
}

void bpf_ring_consume(struct bpf_ring *ring)
{
    /* Release: the kernel may overwrite the record once this has moved. */
    __atomic_store_n(ring->consumer, *ring->consumer + ring->current_size, __ATOMIC_RELEASE);
}
