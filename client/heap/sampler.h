/* Chooses the allocations to record. Sample points fall on the allocated bytes as a Poisson process, so a
 * block of s bytes is chosen with probability 1 - exp(-s / interval), whatever came before it. */
#pragma once

#include "client/heap/ledger.h"

/* How many bytes this thread may allocate before its next sample point. */
extern __thread uint64_t sampler_distance __attribute__((visibility("hidden")));

/* True for nearly every allocation, and then it needs nothing more. False for a thread's first. */
static inline bool sampler_skips(size_t size)
{
    if (__builtin_expect(size >= sampler_distance, 0))
        return false;
    sampler_distance -= size;
    return true;
}

/* These keep errno. */

/* For an allocation that was not skipped. pointer is NULL if it failed. */
void sampler_allocated(const void *pointer, size_t size, struct walk_start caller);

/* As their namesakes in ledger.h. */
void sampler_remove(const void *pointer);
bool sampler_take(const void *pointer, struct block *ret);
void sampler_settle(const struct block *taken, bool freed);
