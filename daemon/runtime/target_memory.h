/* The memory of running virtual machines, read without ever waiting. A read is answered from the blocks that
 * have come, and asks for those that have not. So the caller follows its pointers as far as they go, and does
 * it all again after each answer, until nothing is missing:
 *
 *     struct peek peek = {memory, .since = record->time};
 *     uint64_t name = peek_u64(&peek, peek_u64(&peek, object) + NAME_OFFSET);
 *     if (peek.waiting) ...   // name is worthless, and so is peek.failed; try again
 *
 * The process runs on meanwhile, and may lie: check what is read against something that the sample holds.
 * Everything here belongs to the resolver's thread. */
#pragma once

#include "base/clock.h"

/* How long an answer is waited for. After that, reads of the process fail at once until it comes. */
#define TARGET_PATIENCE (250 * MILLISECOND)

struct target_memories;
struct target_memory;

struct target_memories *target_memories_create(void);
void target_memories_destroy(struct target_memories *all); /* after each has been closed */

/* Readable while there are answers to receive. */
int target_memories_fd(const struct target_memories *all);
void target_memories_receive(struct target_memories *all);

/* Asks for what reads have missed, and forgets old blocks. Call it before the thread goes idle. */
void target_memories_send(struct target_memories *all);

/* address is in the virtual machine's own code. Returns NULL if the process has gone or may not be read. */
struct target_memory *target_memory_open(struct target_memories *all, uint32_t pid, uint64_t address);
void target_memory_close(struct target_memory *memory);

/* Whether answers to what has been sent are still to come. Work that is dear to repeat does well to wait for
 * them all. */
bool target_memory_is_busy(const struct target_memory *memory);

/* A series of reads. As with a struct reader, the flags stay set, so check them once at the end. */
struct peek {
    struct target_memory *memory; /* if NULL, every read fails */
    int64_t since;                /* blocks that were read before this time are read again */
    bool waiting;
    bool failed;
};

/* Yields zeroes for what is missing. A block that is only too old yields its old bytes, so that a whole chain
 * of pointers is asked for again at once. Returns whether all reads so far have worked. */
bool peek_bytes(struct peek *peek, uint64_t address, void *ret, size_t size);

/* Asks for a range in one go, of which pieces will be read one after another. Not all of it need exist. */
void peek_ahead(struct peek *peek, uint64_t address, size_t size);

/* size is at most 8. */
static inline uint64_t peek_unsigned(struct peek *peek, uint64_t address, size_t size)
{
    uint64_t value = 0;

    peek_bytes(peek, address, &value, size);
    return value;
}

static inline uint64_t peek_u64(struct peek *peek, uint64_t address)
{
    return peek_unsigned(peek, address, sizeof(uint64_t));
}
