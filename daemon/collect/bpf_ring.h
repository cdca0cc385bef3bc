/* The reading end of a BPF ring buffer. libbpf's own reader cannot stop at a record and leave it there, which
 * merging by time needs. */
#pragma once

#include "base/reader.h"

struct bpf_ring {
    uint64_t *consumer;
    const uint64_t *producer;
    const uint8_t *data;
    size_t size, mapped_size;
    size_t current_size; /* of the record last peeked at, in the ring */
};

/* Borrows fd. No record may be larger than largest_record. */
int bpf_ring_map(int fd, size_t size, size_t largest_record, struct bpf_ring *ret);
void bpf_ring_unmap(struct bpf_ring *ring);

/* The oldest record, in place, if there is one. */
bool bpf_ring_peek(struct bpf_ring *ring, struct reader *ret);
void bpf_ring_consume(struct bpf_ring *ring);
