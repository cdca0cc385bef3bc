/* Memory for a library that may not call malloc. A child of fork() gets none of it. */
#pragma once

#include "base/macros.h"

/* Zeroed; NULL if there is no memory. */
void *pages_allocate(size_t size);
void pages_free(void *pages, size_t size);

/* A hash table of entries that begin with a 64-bit key other than 0. Adding and removing move entries. */
struct table {
    uint8_t *entries;
    size_t entry_size; /* set before the first use; the rest starts as zeroes */
    size_t capacity, count;
};

/* NULL if the key is absent. */
void *table_find(const struct table *table, uint64_t key);

/* The key's entry, otherwise zeroed if it is new; NULL if there is no memory. */
void *table_put(struct table *table, uint64_t key);
void table_remove(struct table *table, void *entry);
void table_prefetch(const struct table *table, uint64_t key);
void table_free(struct table *table);

/* One of capacity slots. An empty one is all zeroes. */
static inline void *table_slot(const struct table *table, size_t index)
{
    return table->entries + index * table->entry_size;
}
