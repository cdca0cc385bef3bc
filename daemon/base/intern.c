#include "base/intern.h"

#include <assert.h>

#include "base/hash.h"

/* An index is open-addressed. A slot holds an id in the bits that the capacity needs, and in the bits
 * above them part of the value's hash, so that a probe seldom has to fetch a value that does not match. */

static uint32_t index_mask(const struct intern_index *index)
{
    return (uint32_t)(index->capacity - 1);
}

static void index_free(struct intern_index *index)
{
    memory_resize(index->slots, index->capacity * sizeof(uint32_t), 0);
    *index = (struct intern_index){0};
}

/* Replaces a full index with a larger, empty one, and says so. */
static bool index_renew(struct intern_index *index, size_t count)
{
    if (count < index->capacity / 4 * 3)
        return false;
    size_t capacity = MAX(index->capacity * 2, 16), size = capacity * sizeof(uint32_t);

    assert(capacity <= UINT32_MAX);
    index_free(index);
    index->slots = memset(memory_resize(NULL, 0, size), 0, size);
    index->capacity = capacity;
    return true;
}

static void index_insert(struct intern_index *index, uint32_t hash, uint32_t id)
{
    uint32_t mask = index_mask(index), slot = hash & mask;

    while (index->slots[slot])
        slot = (slot + 1) & mask;
    index->slots[slot] = (hash & ~mask) | id;
}

/* The next id that may have this hash, or 0. *position starts as the hash. */
static inline uint32_t index_next(const struct intern_index *index, uint32_t hash, uint32_t *position)
{
    uint32_t mask = index_mask(index);

    for (;;) {
        uint32_t slot = index->slots[(*position)++ & mask];

        if (slot == 0 || ((slot ^ hash) & ~mask) == 0)
            return slot & mask;
    }
}

static inline uint32_t hash_key(const uint64_t *key, size_t words)
{
    uint64_t hash = hash_u64(key[0]);

    for (size_t i = 1; i < words; i++)
        hash = hash_u64(hash + key[i]);
    return (uint32_t)hash;
}

static inline bool keys_equal(const uint64_t *a, const uint64_t *b, size_t words)
{
    for (size_t i = 0; i < words; i++)
        if (a[i] != b[i])
            return false;
    return true;
}

uint32_t key_table_intern(struct key_table *table, const uint64_t *key, bool *added)
{
    size_t words = table->words;
    uint32_t hash = hash_key(key, words), position = hash, id;

    if (index_renew(&table->index, table->count))
        for (id = 1; id <= table->count; id++)
            index_insert(&table->index, hash_key(key_table_key(table, id), words), id);

    do
        id = index_next(&table->index, hash, &position);
    while (id && !keys_equal(key_table_key(table, id), key, words));
    if (added)
        *added = id == 0;
    if (id)
        return id;

    for (size_t i = 0; i < words; i++)
        vector_push(&table->keys, key[i]);
    index_insert(&table->index, hash, ++table->count);
    return table->count;
}

void key_table_free(struct key_table *table)
{
    vector_free(&table->keys);
    index_free(&table->index);
    table->count = 0;
}

uint32_t string_table_intern_bytes(struct string_table *table, const void *data, size_t size, bool *added)
{
    if (added)
        *added = false;
    if (size == 0)
        return 0;
    assert(size <= UINT32_MAX);

    if (index_renew(&table->index, table->strings.count))
        for (uint32_t i = 0; i < table->strings.count; i++)
            index_insert(&table->index, table->strings.items[i].hash, i + 1);

    uint32_t hash = (uint32_t)hash_bytes(data, size, 0), position = hash, id;
    while ((id = index_next(&table->index, hash, &position))) {
        const struct interned_string *string = &table->strings.items[id - 1];

        if (string->size == size && memcmp(string->text, data, size) == 0)
            return id;
    }

    vector_push(&table->strings,
                (struct interned_string){arena_copy(&table->arena, data, size), (uint32_t)size, hash});
    id = (uint32_t)table->strings.count;
    index_insert(&table->index, hash, id);
    if (added)
        *added = true;
    return id;
}

uint32_t string_table_intern(struct string_table *table, const char *text, bool *added)
{
    return string_table_intern_bytes(table, text, text ? strlen(text) : 0, added);
}

void string_table_free(struct string_table *table)
{
    vector_free(&table->strings);
    arena_free(&table->arena);
    index_free(&table->index);
}
