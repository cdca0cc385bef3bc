/* Tables that number distinct values 1, 2, 3... in order of first appearance. `added` says whether the
 * value was new, and may be NULL. */
#pragma once

#include "base/arena.h"
#include "base/id_index.h"
#include "base/vector.h"

/* Keys of a fixed number of 64-bit words. Start with KEY_TABLE(words). */
struct key_table {
    size_t words;
    uint32_t count;
    u64_vector keys;
    struct id_index index;
};

#define KEY_TABLE(word_count) ((struct key_table){.words = (word_count)})

uint32_t key_table_intern(struct key_table *table, const uint64_t *key, bool *added);
uint32_t key_table_find(const struct key_table *table, const uint64_t *key); /* 0 if it is absent */

/* Before looking up several keys in a large table, call this for each, so that their cache misses overlap. */
void key_table_expect(const struct key_table *table, const uint64_t *key);
void key_table_free(struct key_table *table);

static inline const uint64_t *key_table_key(const struct key_table *table, uint32_t id)
{
    return table->keys.items + (size_t)(id - 1) * table->words;
}

/* For a KEY_TABLE(1) of pairs. */
static inline uint32_t pair_intern(struct key_table *table, uint32_t first, uint32_t second, bool *added)
{
    return key_table_intern(table, &(uint64_t){(uint64_t)first << 32 | second}, added);
}

static inline uint32_t pair_first(const struct key_table *table, uint32_t id)
{
    return (uint32_t)(table->keys.items[id - 1] >> 32);
}

static inline uint32_t pair_second(const struct key_table *table, uint32_t id)
{
    return (uint32_t)table->keys.items[id - 1];
}

struct interned_string {
    const char *text;
    size_t size;
};

/* Runs of any bytes, copied, and never moved. The empty string has id 0. A zeroed table is empty. */
struct string_table {
    VECTOR(struct interned_string) strings;
    struct arena arena;
    struct id_index index;
};

uint32_t string_table_intern_bytes(struct string_table *table, const void *data, size_t size, bool *added);

/* NULL counts as the empty string. */
uint32_t string_table_intern(struct string_table *table, const char *text, bool *added);
void string_table_free(struct string_table *table);

static inline const char *string_table_text(const struct string_table *table, uint32_t id)
{
    return id > 0 ? table->strings.items[id - 1].text : "";
}
