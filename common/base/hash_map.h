/* A map from any 64-bit key to a number or a pointer, with removal. A zeroed map is empty. Inserting and
 * removing move entries, so neither may happen within HASH_MAP_FOREACH. */
#pragma once

#include "base/macros.h"

struct hash_entry {
    uint64_t key;
    union {
        uint64_t number;
        void *pointer;
    };
    bool used;
};

struct hash_map {
    struct hash_entry *entries;
    size_t capacity;
    size_t count;
    uint64_t salt; /* set it to a random number at first if a stranger chooses the keys; freeing keeps it */
};

/* NULL if the key is absent. */
struct hash_entry *hash_map_find(const struct hash_map *map, uint64_t key);

/* The key's entry, added with a value of zero if it was absent. */
struct hash_entry *hash_map_put(struct hash_map *map, uint64_t key) __attribute__((returns_nonnull));

static inline void *hash_map_pointer(const struct hash_map *map, uint64_t key)
{
    const struct hash_entry *entry = hash_map_find(map, key);

    return entry ? entry->pointer : NULL;
}

void hash_map_remove(struct hash_map *map, uint64_t key);
void hash_map_free(struct hash_map *map);

/* The entry in use after previous (NULL to begin), in no particular order. */
struct hash_entry *hash_map_next(const struct hash_map *map, struct hash_entry *previous);

#define HASH_MAP_FOREACH(entry, map) \
    for (struct hash_entry *entry = hash_map_next(map, NULL); entry; entry = hash_map_next(map, entry))
