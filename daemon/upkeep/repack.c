#include "upkeep/repack.h"

#include "base/hash_map.h"
#include "segment/dictionary.h"
#include "segment/sample_reader.h"

struct repacking {
    struct segment *segment;
    bool in_tree_order;
    struct dictionary old;
    struct block_codec codec;
    struct block_writer writers[BLOCK_KIND_COUNT];
    block_vector blocks;

    /* New ids by old ones; 0 for what is not written yet. */
    u32_vector strings, functions, locations, nodes, binaries;
    uint32_t string_count;
};

static void write_row(struct repacking *repacking, enum block_kind kind, const uint64_t *values)
{
    block_writer_add(&repacking->writers[kind], values, &repacking->codec, &repacking->blocks);
}

static uint32_t rows_written(const struct repacking *repacking, enum block_kind kind)
{
    return (uint32_t)((size_t)repacking->writers[kind].rows_packed + repacking->writers[kind].rows.count);
}

static void finish_table(struct repacking *repacking, enum block_kind kind)
{
    block_writer_flush(&repacking->writers[kind], &repacking->codec, &repacking->blocks);
    rows_free(&repacking->writers[kind].rows);
}

static uint32_t write_string(struct repacking *repacking, uint32_t old_id)
{
    uint32_t *id = vector_at(&repacking->strings, old_id);

    if (old_id > 0 && *id == 0) {
        const char *text = dictionary_string(&repacking->old, old_id);

        do
            write_row(repacking, BLOCK_STRINGS, &(uint64_t){(uint8_t)*text});
        while (*text++);
        *id = ++repacking->string_count;
    }
    return *id;
}

static uint32_t write_function(struct repacking *repacking, uint32_t old_id)
{
    const struct function_entry *function = &repacking->old.functions.items[old_id];
    uint32_t *id = vector_at(&repacking->functions, old_id);

    if (*id == 0) {
        uint32_t name = write_string(repacking, function->name);
        uint32_t linkage_name = write_string(repacking, function->linkage_name);

        write_row(repacking, BLOCK_FUNCTIONS,
                  (uint64_t[]){name, linkage_name, write_string(repacking, function->file), function->line,
                               function->start, function->size, function->local, function->kind});
        *id = rows_written(repacking, BLOCK_FUNCTIONS);
    }
    return *id;
}

static void write_location(struct repacking *repacking, uint32_t old_id)
{
    const struct location_entry *location = &repacking->old.locations.items[old_id];

    write_row(repacking, BLOCK_LOCATIONS,
              (uint64_t[]){repacking->binaries.items[location->binary], location->address});
    uint32_t id = repacking->locations.items[old_id] = rows_written(repacking, BLOCK_LOCATIONS);

    for (uint32_t level = 0; level < location->line_count; level++) {
        const struct line_entry *line = &repacking->old.lines.items[location->first_line + level];
        uint32_t function = write_function(repacking, line->function);

        write_row(repacking, BLOCK_LINES,
                  (uint64_t[]){id, level, function, write_string(repacking, line->file), line->number});
    }
}

static void keep_binaries(struct repacking *repacking, const u32_vector *locations)
{
    struct segment *segment = repacking->segment;
    uint32_t binaries = 0;
    size_t sections = 0;

    vector_at(&repacking->binaries, segment->binaries.count);
    uint32_t *ids = repacking->binaries.items;
    VECTOR_FOREACH(location, locations)
        ids[repacking->old.locations.items[*location].binary] = 1;
    VECTOR_FOREACH(binary, &segment->binaries)
        if (ids[binary->id]) {
            ids[binary->id] = ++binaries;
            binary->id = binaries;
            segment->binaries.items[binaries - 1] = *binary;
        }
    VECTOR_FOREACH(section, &segment->sections)
        if ((uint64_t)section->binary <= segment->binaries.count && ids[section->binary]) {
            section->binary = ids[section->binary];
            segment->sections.items[sections++] = *section;
        }
    segment->binaries.count = binaries;
    segment->sections.count = sections;
}

/* On entry, nodes is 1 for the stacks of samples. */
static void write_locations(struct repacking *repacking)
{
    const struct node_entry *nodes = repacking->old.nodes.items;
    uint32_t *node_ids = repacking->nodes.items;
    CLEANUP(u32_vector_free) u32_vector used = {0};

    vector_at(&repacking->locations, repacking->old.locations.count);
    for (size_t node = repacking->old.nodes.count - 1; node > 0; node--)
        if (node_ids[node]) {
            node_ids[nodes[node].parent] = 1;
            if (repacking->locations.items[nodes[node].location]++ == 0)
                vector_push(&used, nodes[node].location);
        }
    locations_sort(repacking->old.locations.items, &used);
    keep_binaries(repacking, &used);
    VECTOR_FOREACH(location, &used)
        write_location(repacking, *location);
    for (enum block_kind kind = BLOCK_STRINGS; kind < BLOCK_NODES; kind++)
        finish_table(repacking, kind);
}

static void write_nodes(struct repacking *repacking)
{
    CLEANUP(u32_vector_free) u32_vector order = {0};
    struct node_entry *nodes = repacking->old.nodes.items;
    uint32_t *ids = repacking->nodes.items, count = (uint32_t)repacking->old.nodes.count;

    for (uint32_t node = 1; node < count; node++)
        nodes[node].location = repacking->locations.items[nodes[node].location];
    if (repacking->in_tree_order)
        dictionary_list_nodes(&repacking->old, &order);
    ids[0] = 0;
    for (uint32_t place = 1; place < count; place++) {
        uint32_t node = place < order.count ? order.items[place] : place;

        if (ids[node]) {
            write_row(repacking, BLOCK_NODES, (uint64_t[]){ids[nodes[node].parent], nodes[node].location});
            ids[node] = rows_written(repacking, BLOCK_NODES);
        }
    }
    finish_table(repacking, BLOCK_NODES);
}

static void mark_stacks(struct repacking *repacking, struct rows *samples)
{
    for (size_t i = 0; i < samples->count; i++)
        repacking->nodes.items[samples->column[SAMPLE_STACK][i]] = 1;
}

static void write_samples(struct repacking *repacking, struct rows *samples)
{
    uint64_t *stacks = samples->column[SAMPLE_STACK];

    for (size_t i = 0; i < samples->count; i++)
        stacks[i] = repacking->nodes.items[stacks[i]];
    block_writer_add_rows(&repacking->writers[BLOCK_SAMPLES], samples, &repacking->codec, &repacking->blocks);
}

static bool visit_samples(struct repacking *repacking,
                          void (*visit)(struct repacking *, struct rows *samples))
{
    CLEANUP(sample_reader_free)
    struct sample_reader reader = SAMPLE_READER(repacking->segment, &repacking->old, &repacking->codec);

    while (sample_reader_next_block(&reader))
        visit(repacking, &reader.rows);
    return !reader.damaged;
}

static bool repack(struct segment *segment, bool in_tree_order)
{
    struct repacking repacking = {
        .segment = segment, .in_tree_order = in_tree_order, .codec.packing = PACK_TIGHTLY};
    bool good = dictionary_unpack(segment, &repacking.old);

    for (enum block_kind kind = 0; kind < BLOCK_KIND_COUNT; kind++)
        repacking.writers[kind] = BLOCK_WRITER(kind);
    vector_at(&repacking.nodes, repacking.old.nodes.count);

    good = good && visit_samples(&repacking, mark_stacks);
    if (good) {
        write_locations(&repacking);
        write_nodes(&repacking);
        visit_samples(&repacking, write_samples);
        finish_table(&repacking, BLOCK_SAMPLES);
        block_vector_free(&segment->blocks);
        segment->blocks = repacking.blocks;
    }
    dictionary_free(&repacking.old);
    block_codec_free(&repacking.codec);
    vector_free(&repacking.strings);
    vector_free(&repacking.functions);
    vector_free(&repacking.locations);
    vector_free(&repacking.nodes);
    vector_free(&repacking.binaries);
    return good;
}

bool segment_repack(struct segment *segment)
{
    return repack(segment, false);
}

bool segment_repack_in_tree_order(struct segment *segment)
{
    return repack(segment, true);
}

static void drop_unused_threads(struct segment *segment, u32_vector *thread_ids)
{
    CLEANUP(u32_vector_free) u32_vector process_ids = {0};
    CLEANUP(segment_free) struct segment old = {.threads = segment->threads, .processes = segment->processes};

    segment->threads = (__typeof__(segment->threads)){0};
    segment->processes = (__typeof__(segment->processes)){0};
    VECTOR_FOREACH(thread, &old.threads) {
        uint32_t id = *vector_at(thread_ids, (size_t)thread->id);
        uint32_t *process = vector_at(&process_ids, (size_t)thread->process);

        if (id == 0)
            continue;
        if (*process == 0) {
            struct process_row row = old.processes.items[thread->process - 1];

            row.id = *process = (uint32_t)segment->processes.count + 1;
            vector_push(&segment->processes, row);
        }
        thread->id = id;
        thread->process = *process;
        *vector_at(&segment->threads, id - 1) = *thread;
    }
}

static void drop_unused_labels(struct segment *segment)
{
    CLEANUP(hash_map_free) struct hash_map used = {0};
    size_t kept = 0;

    VECTOR_FOREACH(thread, &segment->threads)
        hash_map_put(&used, (uint64_t)thread->label_set);
    VECTOR_FOREACH(label, &segment->label_sets)
        if (hash_map_find(&used, (uint64_t)label->id))
            segment->label_sets.items[kept++] = *label;
    segment->label_sets.count = kept;
}

void segment_replace_samples(struct segment *segment, block_vector *samples, u32_vector *thread_ids)
{
    VECTOR_FOREACH(block, &segment->blocks)
        if (block->kind != BLOCK_SAMPLES) {
            vector_push(samples, *block);
            block->data = (struct buffer){0};
        }
    block_vector_free(&segment->blocks);
    segment->blocks = *samples;
    *samples = (block_vector){0};
    drop_unused_threads(segment, thread_ids);
    drop_unused_labels(segment);
}
