/* A map from block numbers to blocks. A process numbers its blocks in turn, and mostly frees neighbours
 * together, so they are kept in groups: a hash slot for each would miss the cache for every record. A zeroed
 * map is empty. */
#pragma once

#include "base/hash_map.h"
#include "base/vector.h"

#define HEAP_GROUP_SIZE 16

struct heap_group {
    size_t count;
    struct heap_block *blocks[HEAP_GROUP_SIZE]; /* NULL where there is none */
};

struct heap_blocks {
    struct hash_map groups; /* by number / HEAP_GROUP_SIZE; none is empty */
};

static inline struct heap_block *heap_blocks_find(const struct heap_blocks *map, uint64_t number)
{
    const struct heap_group *group = hash_map_pointer(&map->groups, number / HEAP_GROUP_SIZE);

    return group ? group->blocks[number % HEAP_GROUP_SIZE] : NULL;
}

/* The number must be absent. */
static inline void heap_blocks_add(struct heap_blocks *map, uint64_t number, struct heap_block *block)
{
    struct hash_entry *entry = hash_map_put(&map->groups, number / HEAP_GROUP_SIZE);
    struct heap_group *group = entry->pointer = entry->pointer ? entry->pointer : NEW(struct heap_group);

    group->blocks[number % HEAP_GROUP_SIZE] = block;
    group->count++;
}

/* The number must be present. */
static inline void heap_blocks_remove(struct heap_blocks *map, uint64_t number)
{
    struct heap_group *group = hash_map_put(&map->groups, number / HEAP_GROUP_SIZE)->pointer;

    group->blocks[number % HEAP_GROUP_SIZE] = NULL;
    if (--group->count > 0)
        return;
    hash_map_remove(&map->groups, number / HEAP_GROUP_SIZE);
    free(group);
}

/* Appends every number, in order, which also makes them small to store. */
void heap_blocks_list(const struct heap_blocks *map, u64_vector *numbers);
