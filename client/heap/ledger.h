/* The sampled blocks of this process that are not freed yet, and what the daemon has been told of them.
 *
 * Everything is in memory that the kernel clears in a child of fork(), the lock included. So a child starts
 * afresh whatever its parent's threads were doing, and the blocks that it inherits stay its parent's. */
#pragma once

#include "client/heap/walk.h"

#define LEDGER_FILTER_SIZE (256 * KIB)

struct block {
    uint64_t address;
    uint64_t number; /* 0 if it is not a sample */
    uint64_t size;
    uint64_t stack;
    uint32_t tid;
    uint16_t sent_in; /* the number of a ring, or 0 */
    bool is_object;   /* the loader's link_map for some code, which it frees when that is unloaded */
};

struct ledger_settings {
    uint64_t interval;
    const char *socket;
};

/* Counts the blocks whose addresses lead to each slot. Unused pages are the kernel's one page of zeroes, so
 * it takes little cache. */
extern _Atomic uint8_t ledger_filter[LEDGER_FILTER_SIZE] __attribute__((visibility("hidden")));

static inline _Atomic uint8_t *ledger_filter_slot(uint64_t address)
{
    return &ledger_filter[address / 16 % LEDGER_FILTER_SIZE];
}

/* Relaxed: whatever gave this thread the pointer has ordered it after the allocation. */
static inline bool ledger_may_have(const void *pointer)
{
    return atomic_load_explicit(ledger_filter_slot((uintptr_t)pointer), memory_order_relaxed) != 0;
}

/* Once, before the rest. Keeps the pointer in settings. False if the kernel cannot do what is needed. */
bool ledger_start(const struct ledger_settings *settings);

/* The rest change errno, and must not be entered again from a signal handler. */

void ledger_add(const void *pointer, size_t size, struct walk_start caller);

/* Call before the allocator gets the block back, and so can give its address to another thread. */
void ledger_remove(const void *pointer);

/* The same in two steps, for realloc(), which can fail. Taking returns false if the block is not there. */
bool ledger_take(const void *pointer, struct block *ret);
void ledger_settle(const struct block *taken, bool freed);

/* A last try at sending the blocks that the ring had no room for. */
void ledger_finish(void);
