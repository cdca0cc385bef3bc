/* Many small allocations that never move and are freed together. A zeroed arena is empty. */
#pragma once

#include "base/macros.h"

struct arena {
    struct arena_chunk *chunks;
    uint8_t *next;
    size_t left;
    size_t size; /* of all chunks */
};

/* Zeroed, and aligned for pointers and 64-bit integers. */
void *arena_allocate(struct arena *arena, size_t size) __attribute__((returns_nonnull));

#define ARENA_NEW(arena, type) ((type *)arena_allocate(arena, sizeof(type)))

/* A copy of size bytes, with a NUL after them. */
char *arena_copy(struct arena *arena, const void *data, size_t size) __attribute__((returns_nonnull));
void arena_free(struct arena *arena);
