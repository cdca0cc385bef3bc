#include "base/arena.h"

#include <string.h>

#include "base/memory.h"

#define ALIGNMENT sizeof(uint64_t)
#define SMALLEST_CHUNK (1 * KIB)
#define USUAL_CHUNK (64 * KIB)

/* An arena of this size takes chunks of this size, which can have huge pages. */
#define HUGE_CHUNK (8 * MIB)

struct arena_chunk {
    struct arena_chunk *previous;
    size_t size;
    uint8_t data[];
};

void *arena_allocate(struct arena *arena, size_t size)
{
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size > arena->left || !arena->next) {
        size_t usual =
            arena->size >= HUGE_CHUNK ? HUGE_CHUNK : MIN(MAX(arena->size, SMALLEST_CHUNK), USUAL_CHUNK);
        size_t total = sizeof(struct arena_chunk) + MAX(size, usual);
        struct arena_chunk *chunk = memory_resize(NULL, 0, total);

        *chunk = (struct arena_chunk){.previous = arena->chunks, .size = total};
        arena->chunks = chunk;
        arena->next = chunk->data;
        arena->left = total - sizeof(*chunk);
        arena->size += total;
    }
    arena->next += size;
    arena->left -= size;
    return memset(arena->next - size, 0, size);
}

char *arena_copy(struct arena *arena, const void *data, size_t size)
{
    char *copy = arena_allocate(arena, size + 1);

    return size > 0 ? memcpy(copy, data, size) : copy;
}

void arena_free(struct arena *arena)
{
    while (arena->chunks) {
        struct arena_chunk *chunk = arena->chunks;

        arena->chunks = chunk->previous;
        memory_resize(chunk, chunk->size, 0);
    }
    *arena = (struct arena){0};
}
