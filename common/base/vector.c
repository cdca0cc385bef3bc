#include "base/vector.h"

#include <assert.h>

void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t grown = MAX(wanted, *capacity + *capacity / 2 + 4);

    assert(grown <= SIZE_MAX / item_size);
    items = memory_resize(items, *capacity * item_size, grown * item_size);
    *capacity = grown;
    return items;
}

void vector_replace(void *items, size_t count, size_t index, size_t removed, const void *array, size_t added,
                    size_t item_size)
{
    if (removed == 0 && added == 0)
        return;

    char *place = (char *)items + index * item_size;
    memmove(place + added * item_size, place + removed * item_size, (count - index - removed) * item_size);
    if (added > 0)
        memcpy(place, array, added * item_size);
}

void u32_vector_accumulate(u32_vector *vector)
{
    for (size_t i = 1; i < vector->count; i++)
        vector->items[i] += vector->items[i - 1];
}

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

void u64_vector_sort(u64_vector *vector)
{
    vector_sort(vector, compare_numbers);
}

void u32_vector_free(u32_vector *vector)
{
    vector_free(vector);
}

void u64_vector_free(u64_vector *vector)
{
    vector_free(vector);
}

void string_vector_free(string_vector *vector)
{
    VECTOR_FOREACH(text, vector)
        free(*text);
    vector_free(vector);
}
