/* Finds ids by the hashes of their values, which the caller keeps and compares. A zeroed index is empty.
 *
 * A slot has the hash beside the id. So a probe hardly ever fetches a value that does not match, and growing
 * fetches none: these tables outgrow the CPU's caches, and each fetch would be a miss. */
#pragma once

#include "base/macros.h"

struct id_slot {
    uint32_t hash;
    uint32_t id; /* 0 if the slot is free */
};

struct id_index {
    struct id_slot *slots;
    size_t capacity, count;
};

void id_index_add(struct id_index *index, uint32_t hash, uint32_t id);
void id_index_free(struct id_index *index);

static inline void id_index_prefetch(const struct id_index *index, uint32_t hash)
{
    if (index->count > 0)
        prefetch(&index->slots[hash & (index->capacity - 1)]);
}

/* The next id that has this hash, or 0. *position starts as the hash. */
static inline uint32_t id_index_next(const struct id_index *index, uint32_t hash, uint32_t *position)
{
    while (index->count > 0) {
        struct id_slot slot = index->slots[(*position)++ & (index->capacity - 1)];

        if (slot.id == 0 || slot.hash == hash)
            return slot.id;
    }
    return 0;
}
