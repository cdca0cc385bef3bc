/* Finds which of many address ranges holds an address. Add them, sort, then look up. A zeroed index is
 * empty. */
#pragma once

#include "base/vector.h"

struct range {
    uint64_t start;
    uint32_t size;
    uint32_t value;
};

typedef VECTOR(struct range) range_index;

static inline void range_index_add(range_index *index, uint64_t start, uint64_t size, size_t value)
{
    vector_push(index, (struct range){start, (uint32_t)MIN(size, UINT32_MAX), (uint32_t)value});
}

static inline bool range_holds(const struct range *range, uint64_t address)
{
    return address >= range->start && address - range->start < range->size;
}

/* By start. Ranges that start together keep their order. */
void range_index_sort(range_index *index);

/* How many ranges start at or before address. */
size_t range_index_rank(const range_index *index, uint64_t address);

/* Of the ranges that hold address, the last; or NULL. */
const struct range *range_index_find(const range_index *index, uint64_t address);
