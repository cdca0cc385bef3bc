#include "fleet/stack_builder.h"

#include "base/hash_map.h"
#include "base/intern.h"
#include "fleet/encoder.h"
#include "fleet/fleet_names.h"
#include "fleet/row_binary.h"
#include "ingest/namer.h"

#define UNKNOWN_FRAME 0 /* an id */
#define MAX_DEPTH (TRACE_MAX_DEPTH + 1)

struct place {
    uint32_t binary; /* 0 until the frame is defined */
    uint64_t address;
    enum symbol_detail detail;
    uint32_t next_alike; /* another location that wants the same later names, or 0 */
};

struct stack_builder {
    struct segment *segment;
    struct namer *namer;
    struct block_codec codec;
    struct block_writer node_rows;

    struct hash_map stacks;       /* nodes, by id */
    struct key_table frames;      /* numbers their ids as locations */
    struct key_table nodes;       /* numbers the ids of stacks and of all their prefixes */
    VECTOR(struct place) places;  /* by location */
    struct string_table binaries; /* their columns, encoded */

    u64_vector later_ids;
    struct hash_map wanting; /* the first location that wants each of those */
};

struct stack_builder *stack_builder_create(struct segment *segment)
{
    struct stack_builder *builder = NEW(struct stack_builder);

    builder->segment = segment;
    builder->namer = namer_create();
    builder->node_rows = BLOCK_WRITER(BLOCK_NODES);
    builder->frames = builder->nodes = KEY_TABLE(1);
    return builder;
}

void stack_builder_destroy(struct stack_builder *builder)
{
    if (!builder)
        return;
    namer_destroy(builder->namer);
    block_codec_free(&builder->codec);
    rows_free(&builder->node_rows.rows);
    hash_map_free(&builder->stacks);
    key_table_free(&builder->frames);
    key_table_free(&builder->nodes);
    vector_free(&builder->places);
    string_table_free(&builder->binaries);
    vector_free(&builder->later_ids);
    hash_map_free(&builder->wanting);
    free(builder);
}

/* Most of a stack's frames are those of an earlier one, so the search for what is known begins at its leaf.
 */
static uint32_t intern_stack(struct stack_builder *builder, const uint64_t *frames, size_t depth)
{
    uint64_t prefixes[MAX_DEPTH + 1];
    uint32_t node = 0;
    size_t known = depth;

    prefixes[0] = 0;
    for (size_t i = 0; i < depth; i++)
        prefixes[i + 1] = encoder_stack_id(prefixes[i], frames[i]);
    while (known > 0 && !(node = key_table_find(&builder->nodes, &prefixes[known])))
        known--;
    for (; known < depth; known++) {
        uint64_t row[] = {node, key_table_intern(&builder->frames, &frames[known], NULL)};
        bool added;

        node = key_table_intern(&builder->nodes, &prefixes[known + 1], &added);
        if (added)
            block_writer_add(&builder->node_rows, row, &builder->codec, &builder->segment->blocks);
    }
    return node;
}

bool stack_builder_add_stacks(struct stack_builder *builder, struct reader *rows)
{
    uint64_t frames[MAX_DEPTH];

    while (reader_left(rows) > 0) {
        uint64_t id = reader_u64(rows);
        size_t depth = row_read_length(rows, MAX_DEPTH);

        for (size_t i = 0; i < depth; i++)
            frames[i] = reader_u64(rows);
        if (!rows->failed)
            hash_map_put(&builder->stacks, id)->number = intern_stack(builder, frames, depth);
    }
    return !rows->failed;
}

const u64_vector *stack_builder_frames(const struct stack_builder *builder)
{
    return &builder->frames.keys;
}

uint32_t stack_builder_find(const struct stack_builder *builder, uint64_t id)
{
    const struct hash_entry *entry = hash_map_find(&builder->stacks, id);

    return entry ? (uint32_t)entry->number : 0;
}

uint32_t stack_builder_unknown(struct stack_builder *builder)
{
    return intern_stack(builder, &(uint64_t){UNKNOWN_FRAME}, 1);
}

static uint32_t read_binary(struct stack_builder *builder, struct reader *rows, struct arena *text)
{
    struct segment *segment = builder->segment;
    size_t start = rows->position;
    const char *path = row_read_text(rows, text), *build_id = row_read_text(rows, text);
    uint8_t address_kind = reader_u8(rows), kernel = reader_u8(rows);
    bool added;
    uint32_t id =
        string_table_intern_bytes(&builder->binaries, rows->data + start, rows->position - start, &added);

    if (added)
        vector_push(&segment->binaries,
                    (struct binary_row){id, segment_text(segment, path), segment_text(segment, build_id), 0,
                                        address_kind, kernel});
    return id;
}

/* An array with an item for each of a symbol's frames. */
#define READ_FRAMES(rows, symbol, field, read_item)                    \
    do {                                                               \
        if (reader_varint(rows) != (symbol)->frame_count)              \
            reader_fail(rows);                                         \
        for (size_t level = 0; level < (symbol)->frame_count; level++) \
            (symbol)->frames[level].field = (read_item);               \
    } while (0)

static void read_symbol(struct reader *rows, struct arena *text, struct symbol *ret)
{
    ret->start = reader_u64(rows);
    ret->size = reader_u64(rows);

    uint32_t local = reader_u32(rows), kind = local >> FRAME_KIND_SHIFT;
    ret->local = local - (kind << FRAME_KIND_SHIFT);
    ret->kind = kind < CODE_KIND_COUNT ? kind : CODE_NATIVE; /* a later release may know more runtimes */
    ret->frame_count = row_read_length(rows, SYMBOL_MAX_FRAMES);
    for (size_t level = 0; level < ret->frame_count; level++)
        ret->frames[level] = (struct symbol_frame){.name = row_read_text(rows, text)};
    READ_FRAMES(rows, ret, linkage_name, row_read_text(rows, text));
    READ_FRAMES(rows, ret, declared_file, row_read_text(rows, text));
    READ_FRAMES(rows, ret, declared_line, reader_u32(rows));
    READ_FRAMES(rows, ret, file, row_read_text(rows, text));
    READ_FRAMES(rows, ret, line, reader_u32(rows));
}

static void want_later_names(struct stack_builder *builder, uint32_t location, const struct symbol *symbol)
{
    struct place *place = &builder->places.items[location];
    const struct binary_row *binary = &builder->segment->binaries.items[place->binary - 1];

    place->detail = symbol_detail(symbol);
    if (place->detail == SYMBOL_WITH_LINES || symbol->kind != CODE_NATIVE || !*binary->build_id ||
        !late_names_can_name(binary))
        return;

    uint64_t id = fleet_names_id(binary->build_id, place->address);
    struct hash_entry *first = hash_map_put(&builder->wanting, id);
    if (first->number == 0)
        vector_push(&builder->later_ids, id);
    place->next_alike = (uint32_t)first->number;
    first->number = location;
}

bool stack_builder_add_frames(struct stack_builder *builder, struct reader *rows)
{
    CLEANUP(arena_free) struct arena text = {0};
    struct symbol symbol;

    while (reader_left(rows) > 0) {
        uint32_t location = key_table_intern(&builder->frames, &(uint64_t){reader_u64(rows)}, NULL);
        struct place *place = vector_at(&builder->places, location);
        bool is_repeated = place->binary > 0;

        place->binary = read_binary(builder, rows, &text);
        place->address = reader_u64(rows);
        read_symbol(rows, &text, &symbol);
        namer_add(builder->namer, location, &symbol, builder->segment);
        if (!is_repeated && !rows->failed)
            want_later_names(builder, location, &symbol);
    }
    return !rows->failed;
}

const u64_vector *stack_builder_later_ids(const struct stack_builder *builder)
{
    return &builder->later_ids;
}

bool stack_builder_add_later_names(struct stack_builder *builder, struct reader *rows)
{
    CLEANUP(arena_free) struct arena text = {0};
    struct symbol symbol;

    while (reader_left(rows) > 0) {
        const struct hash_entry *first = hash_map_find(&builder->wanting, reader_u64(rows));

        read_symbol(rows, &text, &symbol);
        for (uint32_t location = first ? (uint32_t)first->number : 0; location > 0 && !rows->failed;
             location = builder->places.items[location].next_alike)
            if (symbol_detail(&symbol) > builder->places.items[location].detail)
                namer_add(builder->namer, location, &symbol, builder->segment);
    }
    return !rows->failed;
}

size_t stack_builder_finish(struct stack_builder *builder)
{
    struct segment *segment = builder->segment;
    struct block_writer location_rows = BLOCK_WRITER(BLOCK_LOCATIONS);
    uint32_t unknown = (uint32_t)segment->binaries.count + 1;
    size_t undefined = 0;

    vector_push(&segment->binaries, (struct binary_row){unknown, "[unknown]", "", 0, ADDRESS_NONE, false});
    for (uint32_t location = 1; location <= builder->frames.count; location++) {
        const struct place *place = vector_at(&builder->places, location);

        undefined += place->binary == 0 && *key_table_key(&builder->frames, location) != UNKNOWN_FRAME;
        block_writer_add(&location_rows, (uint64_t[]){place->binary ?: unknown, place->address},
                         &builder->codec, &segment->blocks);
    }
    block_writer_flush(&location_rows, &builder->codec, &segment->blocks);
    block_writer_flush(&builder->node_rows, &builder->codec, &segment->blocks);
    namer_flush(builder->namer, segment);
    rows_free(&location_rows.rows);
    return undefined;
}
