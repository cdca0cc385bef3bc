#include "base/hash_map.h"

#include <string.h>

#include "base/hash.h"
#include "base/memory.h"

/* The key's entry, or the free one where it would go. */
static struct hash_entry *probe(const struct hash_map *map, uint64_t key)
{
    size_t mask = map->capacity - 1, slot = hash_u64(key ^ map->salt) & mask;

    while (map->entries[slot].used && map->entries[slot].key != key)
        slot = (slot + 1) & mask;
    return &map->entries[slot];
}

static void resize(struct hash_map *map, size_t capacity)
{
    struct hash_map old = *map;
    size_t size = capacity * sizeof(struct hash_entry);

    map->entries = memset(memory_resize(NULL, 0, size), 0, size);
    map->capacity = capacity;
    HASH_MAP_FOREACH(entry, &old)
        *probe(map, entry->key) = *entry;
    hash_map_free(&old);
}

struct hash_entry *hash_map_find(const struct hash_map *map, uint64_t key)
{
    if (map->count == 0)
        return NULL;
    struct hash_entry *entry = probe(map, key);
    return entry->used ? entry : NULL;
}

struct hash_entry *hash_map_put(struct hash_map *map, uint64_t key)
{
    if (map->count >= map->capacity / 4 * 3)
        resize(map, MAX(map->capacity * 2, 8));

    struct hash_entry *entry = probe(map, key);
    if (!entry->used) {
        *entry = (struct hash_entry){.key = key, .used = true};
        map->count++;
    }
    return entry;
}

void hash_map_remove(struct hash_map *map, uint64_t key)
{
    struct hash_entry *hole = hash_map_find(map, key);

    if (!hole)
        return;
    hole->used = false;
    map->count--;

    /* Entries after the hole may have probed past it, so each is placed again. */
    size_t mask = map->capacity - 1;
    for (size_t slot = (size_t)(hole - map->entries + 1) & mask; map->entries[slot].used;
         slot = (slot + 1) & mask) {
        struct hash_entry moved = map->entries[slot];

        map->entries[slot].used = false;
        *probe(map, moved.key) = moved;
    }
    if (map->capacity > 64 && map->count < map->capacity / 8)
        resize(map, map->capacity / 2);
}

void hash_map_free(struct hash_map *map)
{
    memory_resize(map->entries, map->capacity * sizeof(struct hash_entry), 0);
    *map = (struct hash_map){.salt = map->salt};
}

struct hash_entry *hash_map_next(const struct hash_map *map, struct hash_entry *previous)
{
    for (size_t slot = previous ? (size_t)(previous - map->entries) + 1 : 0; slot < map->capacity; slot++)
        if (map->entries[slot].used)
            return &map->entries[slot];
    return NULL;
}
