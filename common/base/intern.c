#include "base/intern.h"

#include "base/hash.h"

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

static inline uint32_t find_key(const struct key_table *table, const uint64_t *key, uint32_t hash)
{
    uint32_t position = hash, id;

    do
        id = id_index_next(&table->index, hash, &position);
    while (id && !keys_equal(key_table_key(table, id), key, table->words));
    return id;
}

uint32_t key_table_find(const struct key_table *table, const uint64_t *key)
{
    return find_key(table, key, hash_key(key, table->words));
}

uint32_t key_table_intern(struct key_table *table, const uint64_t *key, bool *added)
{
    size_t words = table->words;
    uint32_t hash = hash_key(key, words), id = find_key(table, key, hash);

    if (added)
        *added = id == 0;
    if (id)
        return id;

    for (size_t i = 0; i < words; i++)
        vector_push(&table->keys, key[i]);
    id_index_add(&table->index, hash, ++table->count);
    return table->count;
}

void key_table_expect(const struct key_table *table, const uint64_t *key)
{
    id_index_prefetch(&table->index, hash_key(key, table->words));
}

void key_table_free(struct key_table *table)
{
    vector_free(&table->keys);
    id_index_free(&table->index);
    table->count = 0;
}

uint32_t string_table_intern_bytes(struct string_table *table, const void *data, size_t size, bool *added)
{
    if (added)
        *added = false;
    if (size == 0)
        return 0;

    uint32_t hash = (uint32_t)hash_bytes(data, size, 0), position = hash, id;
    while ((id = id_index_next(&table->index, hash, &position))) {
        const struct interned_string *string = &table->strings.items[id - 1];

        if (string->size == size && memcmp(string->text, data, size) == 0)
            return id;
    }

    vector_push(&table->strings, (struct interned_string){arena_copy(&table->arena, data, size), size});
    id = (uint32_t)table->strings.count;
    id_index_add(&table->index, hash, id);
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
    id_index_free(&table->index);
}
