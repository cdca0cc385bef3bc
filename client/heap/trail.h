/* The words of the stack that decided a walk. While they are unchanged, a walk from the same start ends the
 * same way, and comparing them is several times faster: no load waits for the one before. */
#pragma once

#include "base/macros.h"

#define TRAIL_MAX_WORDS 96

/* Where a walk begins: in the caller of the allocator. */
struct walk_start {
    uint64_t ip, sp, bp;
};

/* A zeroed trail matches nothing. */
struct trail {
    struct walk_start start;
    uint64_t hash; /* of the walk's addresses */
    uint64_t size; /* of the stack that it went through; 0 unless it is complete */
    uint32_t count;
    bool needs_bp;                    /* mostly BP is a register like any other, and may differ */
    bool is_spoilt;                   /* the walk depended on more than is noted here */
    uint16_t places[TRAIL_MAX_WORDS]; /* in words above the start */
    uint64_t words[TRAIL_MAX_WORDS];
};

static inline void trail_begin(struct trail *trail, struct walk_start start)
{
    trail->start = start;
    trail->size = trail->count = 0;
    trail->needs_bp = trail->is_spoilt = false;
}

/* Notes that the walk depended on the word at an address. Address 0 stands for BP as it was at the start. */
static inline void trail_add(struct trail *trail, uint64_t address, uint64_t word)
{
    uint64_t place = (address - trail->start.sp) / 8;

    if (address == 0) {
        trail->needs_bp = true;
    } else if (trail->count == TRAIL_MAX_WORDS || place > UINT16_MAX) {
        trail->is_spoilt = true;
    } else {
        trail->places[trail->count] = (uint16_t)place;
        trail->words[trail->count++] = word;
    }
}

static inline void trail_complete(struct trail *trail, uint64_t entry_sp, uint64_t hash)
{
    trail->size = trail->is_spoilt ? 0 : entry_sp - trail->start.sp;
    trail->hash = hash;
}

/* readable is how many bytes of the stack are known to be there, from the start up. */
static inline bool trail_matches(const struct trail *trail, struct walk_start start, uint64_t readable)
{
    const uint64_t *stack = (const uint64_t *)start.sp; // NOLINT(performance-no-int-to-ptr)
    uint64_t difference = 0;

    if (trail->start.ip != start.ip || trail->start.sp != start.sp || trail->size - 1 >= readable ||
        (trail->needs_bp && trail->start.bp != start.bp))
        return false;
    for (size_t i = 0; i < trail->count; i++)
        difference |= stack[trail->places[i]] ^ trail->words[i];
    return difference == 0;
}
