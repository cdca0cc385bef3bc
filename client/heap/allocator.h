/* The allocator that the library stands in front of: the next in the loader's order. */
#pragma once

#include "client/heap/sampler.h"

#define EXPORTED __attribute__((visibility("default")))

/* In an exported function: where it was called from. This gives the function a frame pointer. */
#define CALLER CPU_CALLER

/* The next definition of a symbol; NULL if there is none, or if it is in the library of the real malloc(). */
void *allocator_find_foreign(const char *name);

/* As malloc(), or with an alignment as posix_memalign(), on behalf of caller. */
void *allocator_allocate(size_t size, size_t alignment, struct walk_start caller);
void allocator_free(void *pointer);
