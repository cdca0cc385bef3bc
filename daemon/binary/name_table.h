/* Names by offset, each reaching to the next: the kernel's own symbols. Add them all and sort; after that
 * any thread may search. */
#pragma once

#include "base/macros.h"

struct name_table;

struct name_table *name_table_create(void);
void name_table_destroy(struct name_table *table);

/* Of several names at one offset the last is used. */
void name_table_add(struct name_table *table, uint32_t offset, const char *name);
void name_table_sort(struct name_table *table);

/* NULL if the offset is before the first name. */
const char *name_table_find(const struct name_table *table, uint64_t offset, uint64_t *start, uint64_t *size);
