#include "heap/heap_blocks.h"

void heap_blocks_list(const struct heap_blocks *map, u64_vector *numbers)
{
    CLEANUP(u64_vector_free) u64_vector keys = {0};

    HASH_MAP_FOREACH(entry, &map->groups)
        vector_push(&keys, entry->key);
    u64_vector_sort(&keys);
    VECTOR_FOREACH(key, &keys)
        for (uint64_t i = 0; i < HEAP_GROUP_SIZE; i++)
            if (heap_blocks_find(map, *key * HEAP_GROUP_SIZE + i))
                vector_push(numbers, *key * HEAP_GROUP_SIZE + i);
}
