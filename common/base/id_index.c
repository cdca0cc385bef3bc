#include "base/id_index.h"

#include <string.h>

#include "base/memory.h"

static void place(struct id_index *index, struct id_slot slot)
{
    size_t mask = index->capacity - 1, position = slot.hash & mask;

    while (index->slots[position].id)
        position = (position + 1) & mask;
    index->slots[position] = slot;
    index->count++;
}

static void grow(struct id_index *index)
{
    struct id_index old = *index;
    size_t capacity = MAX(old.capacity * 2, 16), size = capacity * sizeof(struct id_slot);

    *index = (struct id_index){memset(memory_resize(NULL, 0, size), 0, size), capacity, 0};
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].id)
            place(index, old.slots[i]);
    id_index_free(&old);
}

void id_index_add(struct id_index *index, uint32_t hash, uint32_t id)
{
    if (index->count >= index->capacity / 4 * 3)
        grow(index);
    place(index, (struct id_slot){hash, id});
}

void id_index_free(struct id_index *index)
{
    memory_resize(index->slots, index->capacity * sizeof(struct id_slot), 0);
    *index = (struct id_index){0};
}
