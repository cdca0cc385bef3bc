#include "binary/range_index.h"

/* Ranges rarely nest, so an enclosing one is looked for only this far back. */
#define MAX_NESTED_RANGES 128

/* A radix sort over the bytes that differ: several times faster than qsort() on a large symbol table. */
void range_index_sort(range_index *index)
{
    uint64_t differing = 0;

    if (index->count < 2)
        return;
    VECTOR_FOREACH(range, index)
        differing |= range->start ^ index->items[0].start;

    AUTO_FREE struct range *spare = xcalloc(index->count, sizeof(*spare));
    struct range *from = index->items, *to = spare;
    for (unsigned shift = 0; shift < 64 && differing >> shift != 0; shift += 8) {
        size_t positions[257] = {0};
        struct range *sorted = to;

        for (size_t i = 0; i < index->count; i++)
            positions[(from[i].start >> shift & 0xff) + 1]++;
        for (size_t digit = 1; digit < 256; digit++)
            positions[digit] += positions[digit - 1];
        for (size_t i = 0; i < index->count; i++)
            to[positions[from[i].start >> shift & 0xff]++] = from[i];
        to = from;
        from = sorted;
    }
    if (from != index->items)
        memcpy(index->items, from, index->count * sizeof(*from));
}

size_t range_index_rank(const range_index *index, uint64_t address)
{
    return VECTOR_PARTITION(index, range, range->start <= address);
}

const struct range *range_index_find(const range_index *index, uint64_t address)
{
    size_t rank = range_index_rank(index, address);

    for (size_t back = 1; back <= MIN(rank, MAX_NESTED_RANGES); back++)
        if (range_holds(&index->items[rank - back], address))
            return &index->items[rank - back];
    return NULL;
}
