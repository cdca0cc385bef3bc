#include "segment/dictionary.h"

#include "base/trie.h"
#include "model/symbol.h"

/* Far above what a writer puts in one segment, and low enough to refuse a compression bomb. */
#define MAX_ROWS (32 * MIB)
#define MAX_STRING_BYTES (256 * MIB)

static bool add_strings(struct dictionary *dictionary, const struct segment *segment, const struct rows *rows)
{
    uint8_t *bytes = buffer_reserve(&dictionary->text, rows->count);

    (void)segment;
    for (size_t i = 0; i < rows->count; i++) {
        bytes[i] = (uint8_t)rows->column[STRING_BYTE][i];
        if (bytes[(ptrdiff_t)i - 1] == '\0')
            vector_push(&dictionary->strings, (uint32_t)(dictionary->text.size + i));
    }
    dictionary->text.size += rows->count;
    buffer_text(&dictionary->text);
    return true;
}

static bool add_functions(struct dictionary *dictionary, const struct segment *segment,
                          const struct rows *rows)
{
    uint64_t row[MAX_COLUMNS], strings = dictionary->strings.count;

    (void)segment;
    for (size_t i = 0; i < rows->count; i++) {
        rows_get(rows, i, row);
        if (row[FUNCTION_NAME] >= strings || row[FUNCTION_LINKAGE_NAME] >= strings ||
            row[FUNCTION_FILE] >= strings || row[FUNCTION_KIND] >= CODE_KIND_COUNT)
            return false;
        vector_push(
            &dictionary->functions,
            (struct function_entry){(uint32_t)row[FUNCTION_NAME], (uint32_t)row[FUNCTION_LINKAGE_NAME],
                                    (uint32_t)row[FUNCTION_FILE], (uint32_t)row[FUNCTION_LINE],
                                    row[FUNCTION_START], (uint32_t)row[FUNCTION_SIZE],
                                    (uint32_t)row[FUNCTION_LOCAL], (enum code_kind)row[FUNCTION_KIND]});
    }
    return true;
}

static bool add_locations(struct dictionary *dictionary, const struct segment *segment,
                          const struct rows *rows)
{
    for (size_t i = 0; i < rows->count; i++) {
        uint64_t binary = rows->column[LOCATION_BINARY][i];

        if (binary - 1 >= segment->binaries.count)
            return false;
        vector_push(&dictionary->locations,
                    (struct location_entry){.address = rows->column[LOCATION_ADDRESS][i],
                                            .binary = (uint32_t)binary});
    }
    return true;
}

static bool add_lines(struct dictionary *dictionary, const struct segment *segment, const struct rows *rows)
{
    uint64_t row[MAX_COLUMNS];

    (void)segment;
    for (size_t i = 0; i < rows->count; i++) {
        rows_get(rows, i, row);
        if (row[LINE_LOCATION] - 1 >= dictionary->locations.count - 1 ||
            row[LINE_FUNCTION] - 1 >= dictionary->functions.count - 1 ||
            row[LINE_FILE] >= dictionary->strings.count || row[LINE_LEVEL] >= SYMBOL_MAX_FRAMES)
            return false;

        struct location_entry *location = &dictionary->locations.items[row[LINE_LOCATION]];
        if (row[LINE_LEVEL] == 0)
            location->first_line = (uint32_t)dictionary->lines.count;
        if (location->first_line + row[LINE_LEVEL] != dictionary->lines.count)
            return false;
        location->line_count = (uint32_t)row[LINE_LEVEL] + 1;
        vector_push(&dictionary->lines,
                    (struct line_entry){(uint32_t)row[LINE_FUNCTION], (uint32_t)row[LINE_FILE],
                                        (uint32_t)row[LINE_NUMBER]});
    }
    return true;
}

static bool add_nodes(struct dictionary *dictionary, const struct segment *segment, const struct rows *rows)
{
    size_t first = dictionary->nodes.count, locations = dictionary->locations.count - 1;
    bool good = true;

    (void)segment;
    vector_reserve(&dictionary->nodes, first + rows->count);
    for (size_t i = 0; i < rows->count; i++) {
        uint64_t parent = rows->column[NODE_PARENT][i], location = rows->column[NODE_LOCATION][i];

        good &= parent < first + i && location - 1 < locations;
        dictionary->nodes.items[first + i] = (struct node_entry){(uint32_t)parent, (uint32_t)location};
    }
    dictionary->nodes.count += rows->count;
    return good;
}

static bool unpack_table(struct dictionary *dictionary, const struct segment *segment, enum block_kind kind,
                         struct block_codec *codec)
{
    /* In this order, each table refers only to those before it. */
    static bool (*const add[])(struct dictionary *, const struct segment *, const struct rows *) = {
        [BLOCK_STRINGS] = add_strings, [BLOCK_FUNCTIONS] = add_functions, [BLOCK_LOCATIONS] = add_locations,
        [BLOCK_LINES] = add_lines,     [BLOCK_NODES] = add_nodes,
    };
    CLEANUP(rows_free) struct rows rows = {.kind = kind};
    size_t next_row = 1;

    VECTOR_FOREACH(block, &segment->blocks) {
        if (block->kind != kind)
            continue;
        if ((size_t)block->first_row != next_row ||
            next_row > (kind == BLOCK_STRINGS ? MAX_STRING_BYTES : MAX_ROWS) ||
            !block_unpack(block, codec, &rows) || !add[kind](dictionary, segment, &rows))
            return false;
        next_row += rows.count;
    }
    return true;
}

bool dictionary_unpack(const struct segment *segment, struct dictionary *ret)
{
    CLEANUP(block_codec_free) struct block_codec codec = {0};

    *ret = (struct dictionary){0};
    buffer_add_byte(&ret->text, '\0');
    vector_at(&ret->strings, 0);
    vector_at(&ret->functions, 0);
    vector_at(&ret->lines, 0);
    vector_at(&ret->locations, 0);
    vector_at(&ret->nodes, 0);
    for (enum block_kind kind = BLOCK_STRINGS; kind < BLOCK_SAMPLES; kind++)
        if (!unpack_table(ret, segment, kind, &codec))
            return false;
    return true;
}

void dictionary_free(struct dictionary *dictionary)
{
    buffer_free(&dictionary->text);
    vector_free(&dictionary->strings);
    vector_free(&dictionary->functions);
    vector_free(&dictionary->lines);
    vector_free(&dictionary->locations);
    vector_free(&dictionary->nodes);
}

bool dictionary_has_stacks(const struct dictionary *dictionary, const struct rows *samples)
{
    bool good = true;

    for (size_t i = 0; i < samples->count; i++)
        good &= samples->column[SAMPLE_STACK][i] - 1 < dictionary->nodes.count - 1;
    return good;
}

void dictionary_order_nodes(const struct dictionary *dictionary, u32_vector *ret)
{
    _Static_assert(sizeof(struct node_entry) == sizeof(struct trie_node) &&
                       offsetof(struct node_entry, location) == offsetof(struct trie_node, label),
                   "the nodes are a tree that is labelled with locations");
    trie_order((const struct trie_node *)dictionary->nodes.items + 1, (uint32_t)dictionary->nodes.count - 1,
               NULL, ret);
}

void dictionary_list_nodes(const struct dictionary *dictionary, u32_vector *ret)
{
    CLEANUP(u32_vector_free) u32_vector places = {0};

    dictionary_order_nodes(dictionary, &places);
    vector_at(ret, places.count - 1);
    for (uint32_t node = 0; node < places.count; node++)
        ret->items[places.items[node]] = node;
}

static int compare_locations(const void *left, const void *right, void *context)
{
    const struct location_entry *all = context, *a = &all[*(const uint32_t *)left],
                                *b = &all[*(const uint32_t *)right];

    return a->binary != b->binary     ? COMPARE(a->binary, b->binary)
           : a->address != b->address ? COMPARE(a->address, b->address)
                                      : COMPARE(a, b);
}

void locations_sort(const struct location_entry *locations, u32_vector *ids)
{
    if (ids->count > 1)
        qsort_r(ids->items, ids->count, sizeof(uint32_t), compare_locations, (void *)locations);
}
