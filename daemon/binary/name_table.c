#include "binary/name_table.h"

#include "base/buffer.h"
#include "base/vector.h"

struct named_offset {
    uint32_t offset;
    uint32_t name; /* in text */
};

struct name_table {
    VECTOR(struct named_offset) entries;
    struct buffer text;
    bool out_of_order;
};

struct name_table *name_table_create(void)
{
    return NEW(struct name_table);
}

void name_table_destroy(struct name_table *table)
{
    if (!table)
        return;
    vector_free(&table->entries);
    buffer_free(&table->text);
    free(table);
}

void name_table_add(struct name_table *table, uint32_t offset, const char *name)
{
    table->out_of_order |=
        table->entries.count > 0 && table->entries.items[table->entries.count - 1].offset > offset;
    vector_push(&table->entries, (struct named_offset){offset, (uint32_t)table->text.size});
    buffer_add(&table->text, name, strlen(name) + 1);
}

static int compare_entries(const void *left, const void *right)
{
    const struct named_offset *a = left, *b = right;

    return a->offset != b->offset ? COMPARE(a->offset, b->offset) : COMPARE(a->name, b->name);
}

void name_table_sort(struct name_table *table)
{
    if (table->out_of_order)
        vector_sort(&table->entries, compare_entries);
}

const char *name_table_find(const struct name_table *table, uint64_t offset, uint64_t *start, uint64_t *size)
{
    const struct named_offset *entries = table->entries.items;
    size_t after = VECTOR_PARTITION(&table->entries, entry, entry->offset <= offset);

    if (after == 0)
        return NULL;
    *start = entries[after - 1].offset;
    *size = after < table->entries.count ? entries[after].offset - *start : 0;
    return (const char *)table->text.data + entries[after - 1].name;
}
