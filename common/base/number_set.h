/* A set of numbers that mostly come in runs. Neighbours share a word of bits, and so a line of the cache. A
 * zeroed set is empty. */
#pragma once

#include "base/hash_map.h"

struct number_set {
    struct hash_map words; /* by number / 64; none is 0 */
    size_t count;
};

static inline void number_set_free(struct number_set *set)
{
    hash_map_free(&set->words);
    set->count = 0;
}

static inline bool number_set_has(const struct number_set *set, uint64_t number)
{
    const struct hash_entry *word = hash_map_find(&set->words, number / 64);

    return word && word->number >> number % 64 & 1;
}

static inline void number_set_add(struct number_set *set, uint64_t number)
{
    struct hash_entry *word = hash_map_put(&set->words, number / 64);
    uint64_t bit = UINT64_C(1) << number % 64;

    set->count += !(word->number & bit);
    word->number |= bit;
}

static inline void number_set_remove(struct number_set *set, uint64_t number)
{
    struct hash_entry *word = hash_map_find(&set->words, number / 64);
    uint64_t bit = UINT64_C(1) << number % 64;

    if (!word || !(word->number & bit))
        return;
    set->count--;
    word->number &= ~bit;
    if (word->number == 0)
        hash_map_remove(&set->words, number / 64);
}
