#include "runtime/target_memory.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/hash_map.h"
#include "base/vector.h"
#include "host/host.h"
#include "host/memory_server.h"

/* Of one process, and of all. Reads beyond them fail. */
#define MAX_BLOCKS (16 * MIB / MEMORY_BLOCK_SIZE)
#define MAX_BLOCKS_IN_ALL (48 * MIB / MEMORY_BLOCK_SIZE)

#define BLOCK_LIFETIME (2 * TARGET_PATIENCE)

/* Nothing is mapped outside these. Following a pointer that has not come yet leads below the first. */
#define LOWEST_ADDRESS (64 * KIB)
#define HIGHEST_ADDRESS (UINT64_C(1) << 56)

#define PROCESSES_AT_ONCE 64

struct cached_block {
    struct memory_block block; /* its time is 0 until it first comes */
    bool is_asked;
};

struct target_memory {
    struct target_memories *all;
    int socket;
    struct hash_map blocks; /* by address */
    u64_vector unsent;
    size_t unanswered;    /* questions */
    int64_t silent_since; /* while there are some */
    bool is_silent;       /* for longer than TARGET_PATIENCE */
};

struct target_memories {
    int epoll;
    VECTOR(struct target_memory *) open;
    size_t block_count;
    int64_t next_sweep;
    struct memory_block answer[MEMORY_QUESTION_BLOCKS];
};

struct target_memories *target_memories_create(void)
{
    struct target_memories *all = NEW(struct target_memories);

    all->epoll = epoll_create1(EPOLL_CLOEXEC);
    return all;
}

void target_memories_destroy(struct target_memories *all)
{
    if (!all)
        return;
    close(all->epoll);
    vector_free(&all->open);
    free(all);
}

int target_memories_fd(const struct target_memories *all)
{
    return all->epoll;
}

struct target_memory *target_memory_open(struct target_memories *all, uint32_t pid, uint64_t address)
{
    int socket = host_open_memory(pid, address);

    if (socket < 0)
        return NULL;

    struct target_memory *memory = xmemdup(&(struct target_memory){all, .socket = socket}, sizeof(*memory));
    vector_push(&all->open, memory);
    if (epoll_ctl(all->epoll, EPOLL_CTL_ADD, socket, &(struct epoll_event){EPOLLIN, {.ptr = memory}}) < 0)
        target_memory_close(TAKE(memory));
    return memory;
}

void target_memory_close(struct target_memory *memory)
{
    if (!memory)
        return;

    struct target_memories *all = memory->all;
    VECTOR_FOREACH(open, &all->open)
        if (*open == memory)
            *open = all->open.items[--all->open.count];
    HASH_MAP_FOREACH(entry, &memory->blocks)
        free(entry->pointer);
    all->block_count -= memory->blocks.count;
    hash_map_free(&memory->blocks);
    vector_free(&memory->unsent);
    epoll_ctl(all->epoll, EPOLL_CTL_DEL, memory->socket, NULL);
    close(memory->socket);
    free(memory);
}

bool target_memory_is_busy(const struct target_memory *memory)
{
    return memory && !memory->is_silent && memory->unanswered > 0;
}

static void receive_answer(struct target_memory *memory)
{
    struct target_memories *all = memory->all;
    ssize_t size = recv(memory->socket, all->answer, sizeof(all->answer), MSG_DONTWAIT);

    if (size < 0 && errno == EAGAIN)
        return;
    memory->is_silent = size <= 0;
    if (size <= 0) {
        epoll_ctl(all->epoll, EPOLL_CTL_DEL, memory->socket, NULL);
        return;
    }
    memory->unanswered--;
    memory->silent_since = clock_monotonic();
    for (size_t i = 0; i < (size_t)size / sizeof(*all->answer); i++) {
        struct cached_block *cached = hash_map_pointer(&memory->blocks, all->answer[i].address);

        if (cached)
            *cached = (struct cached_block){.block = all->answer[i]};
    }
}

void target_memories_receive(struct target_memories *all)
{
    struct epoll_event events[PROCESSES_AT_ONCE];
    int count;

    /* This ends, because nothing is asked meanwhile. */
    while (all->open.count > 0 && (count = epoll_wait(all->epoll, events, PROCESSES_AT_ONCE, 0)) > 0)
        for (int i = 0; i < count; i++)
            receive_answer(events[i].data.ptr);
}

/* What the socket has no room for is sent after the next answer. */
static void send_questions(struct target_memory *memory, int64_t now)
{
    u64_vector *unsent = &memory->unsent;

    if (memory->unanswered == 0)
        memory->silent_since = now;
    else if (now - memory->silent_since >= TARGET_PATIENCE)
        memory->is_silent = recv(memory->socket, &(char){0}, 1, MSG_DONTWAIT | MSG_PEEK) <= 0;

    while (unsent->count > 0) {
        size_t count = MIN(unsent->count, MEMORY_QUESTION_BLOCKS);

        if (send(memory->socket, unsent->items + unsent->count - count, count * sizeof(uint64_t),
                 MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
            break;
        unsent->count -= count;
        memory->unanswered++;
    }
}

static void forget_blocks(struct target_memory *memory, int64_t before)
{
    struct hash_map kept = {0};

    HASH_MAP_FOREACH(entry, &memory->blocks) {
        struct cached_block *cached = entry->pointer;

        if (cached->is_asked || cached->block.time >= before)
            hash_map_put(&kept, entry->key)->pointer = cached;
        else
            free(cached);
    }
    memory->all->block_count -= memory->blocks.count - kept.count;
    hash_map_free(&memory->blocks);
    memory->blocks = kept;
}

void target_memories_send(struct target_memories *all)
{
    int64_t now = clock_monotonic();

    VECTOR_FOREACH(memory, &all->open)
        send_questions(*memory, now);
    if (now < all->next_sweep)
        return;
    all->next_sweep = now + TARGET_PATIENCE;
    VECTOR_FOREACH(memory, &all->open)
        forget_blocks(*memory, now - BLOCK_LIFETIME);
}

/* NULL if the block cannot be read. */
static const uint8_t *find_block(struct peek *peek, uint64_t address)
{
    struct target_memory *memory = peek->memory;

    if (!memory || memory->is_silent || address < LOWEST_ADDRESS || address >= HIGHEST_ADDRESS)
        return NULL;

    struct cached_block *cached = hash_map_pointer(&memory->blocks, address);
    if (!cached) {
        if (memory->blocks.count >= MAX_BLOCKS || memory->all->block_count >= MAX_BLOCKS_IN_ALL)
            return NULL;
        hash_map_put(&memory->blocks, address)->pointer = cached = NEW(struct cached_block);
        memory->all->block_count++;
    }
    if (cached->block.time > peek->since)
        return cached->block.is_readable ? cached->block.bytes : NULL;
    if (!cached->is_asked)
        vector_push(&memory->unsent, address);
    cached->is_asked = peek->waiting = true;
    return cached->block.bytes;
}

bool peek_bytes(struct peek *peek, uint64_t address, void *ret, size_t size)
{
    for (size_t done = 0, piece; done < size; done += piece) {
        size_t offset = (address + done) % MEMORY_BLOCK_SIZE;
        const uint8_t *bytes = find_block(peek, address + done - offset);

        if (!bytes) {
            memset(ret, 0, size);
            peek->failed = true;
            break;
        }
        piece = MIN(size - done, MEMORY_BLOCK_SIZE - offset);
        memcpy((uint8_t *)ret + done, bytes + offset, piece);
    }
    return !peek->waiting && !peek->failed;
}

void peek_ahead(struct peek *peek, uint64_t address, size_t size)
{
    struct peek ahead = *peek;

    for (size_t offset = 0; offset < size; offset += MEMORY_BLOCK_SIZE)
        peek_unsigned(&ahead, address + offset, 1);
    peek->waiting |= ahead.waiting;
}
