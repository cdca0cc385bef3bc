#include "upkeep/sums/merger.h"

#include "base/intern.h"
#include "base/text.h"
#include "base/trie.h"
#include "model/symbol.h"
#include "segment/sums.h"
#include "upkeep/repack.h"

enum table {
    EVENTS,
    LABEL_SETS,
    PROCESSES,
    THREADS,
    BINARIES,
    STRINGS,
    FUNCTIONS,
    LOCATIONS,
    NODES,
    TABLE_COUNT
};

struct merger {
    struct segment result;
    struct block_writer writers[BLOCK_KIND_COUNT];
    struct block_codec codec;
    struct string_table keys[NODES];         /* of each table's rows, so that a key's id is its row's */
    VECTOR(struct location_entry) locations; /* without their lines */
    struct trie nodes;
    struct buffer key;
    VECTOR(bool) is_omitted; /* by event */

    const struct segment *input;
    const struct dictionary *dictionary;
    u32_vector ids[TABLE_COUNT]; /* the result's by the input's; 0 until they are looked up */
    u32_vector path;
};

struct merger *merger_create(void)
{
    struct merger *merger = NEW(struct merger);

    merger->nodes.has_windows = true;
    for (enum block_kind kind = 0; kind < BLOCK_KIND_COUNT; kind++)
        merger->writers[kind] = BLOCK_WRITER(kind);
    return merger;
}

/* All but the result. */
static void free_tables(struct merger *merger)
{
    for (enum table table = 0; table < TABLE_COUNT; table++) {
        vector_free(&merger->ids[table]);
        if (table < NODES)
            string_table_free(&merger->keys[table]);
    }
    vector_free(&merger->locations);
    trie_free(&merger->nodes);
}

void merger_destroy(struct merger *merger)
{
    if (!merger)
        return;
    free_tables(merger);
    for (enum block_kind kind = 0; kind < BLOCK_KIND_COUNT; kind++)
        rows_free(&merger->writers[kind].rows);
    block_codec_free(&merger->codec);
    segment_free(&merger->result);
    buffer_free(&merger->key);
    vector_free(&merger->is_omitted);
    vector_free(&merger->path);
    free(merger);
}

static const char *keep(struct merger *merger, const char *text)
{
    return segment_text(&merger->result, text);
}

static bool has_same_origin(const struct segment *a, const struct segment *b)
{
    bool same = text_equal(a->info.host, b->info.host) && a->labels.count == b->labels.count;

    for (size_t i = 0; same && i < a->labels.count; i++)
        same = text_equal(a->labels.items[i].name, b->labels.items[i].name) &&
               text_equal(a->labels.items[i].value, b->labels.items[i].value);
    return same;
}

bool merger_begin_input(struct merger *merger, const struct segment *segment,
                        const struct dictionary *dictionary)
{
    struct segment *result = &merger->result;

    if (result->info.id == 0) {
        result->info = (struct segment_info){.id = 1, .host = keep(merger, segment->info.host)};
        VECTOR_FOREACH(label, &segment->labels)
            vector_push(&result->labels,
                        (struct label_row){keep(merger, label->name), keep(merger, label->value)});
    }
    merger->input = segment;
    merger->dictionary = dictionary;
    for (enum table table = 0; table < TABLE_COUNT; table++)
        merger->ids[table].count = 0;
    vector_at(&merger->ids[NODES], dictionary->nodes.count);
    return has_same_origin(result, segment);
}

static void add_to_key(struct merger *merger, const char *text)
{
    buffer_add(&merger->key, text, strlen(text) + 1);
}

/* The key is whatever text was added, and then these numbers. */
static uint32_t intern_key(struct merger *merger, enum table table, const void *numbers, size_t size,
                           bool *added)
{
    buffer_add(&merger->key, numbers, size);

    uint32_t id = string_table_intern_bytes(&merger->keys[table], merger->key.data, merger->key.size, added);
    merger->key.size = 0;
    return id;
}

uint32_t merger_event(struct merger *merger, uint32_t event)
{
    uint32_t *id = vector_at(&merger->ids[EVENTS], event);
    struct event_row row = merger->input->events.items[event - 1];
    bool added;

    if (*id)
        return *id;
    add_to_key(merger, row.name);
    row.id = *id = intern_key(merger, EVENTS, &row.kind, sizeof(row.kind), &added);
    if (added) {
        row.name = keep(merger, row.name);
        vector_push(&merger->result.events, row);
    }
    return *id;
}

void merger_omit_event(struct merger *merger, uint32_t event)
{
    *vector_at(&merger->is_omitted, merger_event(merger, event)) = true;
}

static uint32_t merge_label_set(struct merger *merger, int64_t label_set)
{
    label_set_rows set = segment_label_set(merger->input, label_set);
    bool added;

    VECTOR_FOREACH(label, &set) {
        add_to_key(merger, label->name);
        add_to_key(merger, label->value);
    }

    uint32_t id = intern_key(merger, LABEL_SETS, NULL, 0, &added);
    for (size_t i = 0; added && i < set.count; i++)
        vector_push(&merger->result.label_sets, (struct label_set_row){id, keep(merger, set.items[i].name),
                                                                       keep(merger, set.items[i].value)});
    return id;
}

static uint32_t merge_process(struct merger *merger, struct process_row row)
{
    const char **texts[] = {&row.name, &row.executable, &row.command_line, &row.host};
    const int64_t numbers[] = {row.pid, row.parent_pid, row.start_time, row.exec_count};
    bool added;

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        add_to_key(merger, *texts[i]);
    row.id = intern_key(merger, PROCESSES, numbers, sizeof(numbers), &added);
    if (added) {
        for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
            *texts[i] = keep(merger, *texts[i]);
        vector_push(&merger->result.processes, row);
    }
    return (uint32_t)row.id;
}

static uint32_t merge_thread(struct merger *merger, uint32_t thread, bool as_class)
{
    uint32_t *id = vector_at(&merger->ids[THREADS], thread);
    bool added;

    if (*id)
        return *id;

    struct thread_row row = merger->input->threads.items[thread - 1];
    struct process_row process = merger->input->processes.items[row.process - 1];
    if (as_class) {
        process = (struct process_row){
            .name = process.name, .executable = "", .command_line = "", .host = process.host};
        row.tid = 0;
    }
    row.process = merge_process(merger, process);
    row.label_set = merge_label_set(merger, row.label_set);

    const int64_t numbers[] = {row.process, row.tid, row.label_set};
    add_to_key(merger, row.name);
    row.id = *id = intern_key(merger, THREADS, numbers, sizeof(numbers), &added);
    if (added) {
        row.name = keep(merger, row.name);
        vector_push(&merger->result.threads, row);
    }
    return *id;
}

uint32_t merger_thread(struct merger *merger, uint32_t thread)
{
    return merge_thread(merger, thread, false);
}

uint32_t merger_class(struct merger *merger, uint32_t thread)
{
    return merge_thread(merger, thread, true);
}

static uint32_t merge_binary(struct merger *merger, uint32_t binary)
{
    uint32_t *id = vector_at(&merger->ids[BINARIES], binary);
    bool added;

    if (*id)
        return *id;

    struct binary_row row = merger->input->binaries.items[binary - 1];
    const int64_t numbers[] = {row.fingerprint, row.address_kind, row.kernel};
    add_to_key(merger, row.path);
    add_to_key(merger, row.build_id);
    row.id = *id = intern_key(merger, BINARIES, numbers, sizeof(numbers), &added);
    if (added) {
        row.path = keep(merger, row.path);
        row.build_id = keep(merger, row.build_id);
        vector_push(&merger->result.binaries, row);
    }
    return *id;
}

static void write_row(struct merger *merger, enum block_kind kind, const uint64_t *values)
{
    block_writer_add(&merger->writers[kind], values, &merger->codec, &merger->result.blocks);
}

static uint32_t merge_string(struct merger *merger, uint32_t string)
{
    uint32_t *id = vector_at(&merger->ids[STRINGS], string);
    const char *text = dictionary_string(merger->dictionary, string);
    bool added = false;

    if (*id == 0)
        *id = string_table_intern(&merger->keys[STRINGS], text, &added);
    for (size_t i = 0, size = added ? strlen(text) + 1 : 0; i < size; i++)
        write_row(merger, BLOCK_STRINGS, &(uint64_t){(uint8_t)text[i]});
    return *id;
}

static uint32_t add_function(struct merger *merger, struct function_entry entry)
{
    uint32_t name = merge_string(merger, entry.name), linkage_name = merge_string(merger, entry.linkage_name);
    const uint64_t row[] = {name,        linkage_name, merge_string(merger, entry.file),
                            entry.line,  entry.start,  entry.size,
                            entry.local, entry.kind};
    bool added;
    uint32_t id = intern_key(merger, FUNCTIONS, row, sizeof(row), &added);

    if (added)
        write_row(merger, BLOCK_FUNCTIONS, row);
    return id;
}

/* binary and lines have ids of the result. */
static uint32_t add_location(struct merger *merger, uint32_t binary, uint64_t address,
                             const struct line_entry *lines, uint32_t count)
{
    const uint64_t row[] = {binary, address};
    bool added;

    buffer_add(&merger->key, lines, count * sizeof(*lines));

    uint32_t id = intern_key(merger, LOCATIONS, row, sizeof(row), &added);
    if (!added)
        return id;
    *vector_at(&merger->locations, id) = (struct location_entry){.address = address, .binary = binary};
    write_row(merger, BLOCK_LOCATIONS, row);
    for (uint32_t level = 0; level < count; level++)
        write_row(merger, BLOCK_LINES,
                  (uint64_t[]){id, level, lines[level].function, lines[level].file, lines[level].number});
    return id;
}

static uint32_t merge_location(struct merger *merger, uint32_t location)
{
    const struct dictionary *dictionary = merger->dictionary;
    const struct location_entry *entry = &dictionary->locations.items[location];
    uint32_t *id = vector_at(&merger->ids[LOCATIONS], location);
    struct line_entry lines[SYMBOL_MAX_FRAMES];

    if (*id)
        return *id;
    for (uint32_t level = 0; level < entry->line_count; level++) {
        struct line_entry line = dictionary->lines.items[entry->first_line + level];
        uint32_t *function = vector_at(&merger->ids[FUNCTIONS], line.function);

        *function = *function ?: add_function(merger, dictionary->functions.items[line.function]);
        lines[level] = (struct line_entry){*function, merge_string(merger, line.file), line.number};
    }
    return *id = add_location(merger, merge_binary(merger, entry->binary), entry->address, lines,
                              entry->line_count);
}

uint32_t merger_function(struct merger *merger, uint32_t location, uint32_t level)
{
    const struct location_entry *place = &merger->dictionary->locations.items[location];
    struct function_entry whole = dictionary_function(merger->dictionary, place, level);
    struct function_entry shown = {.name = whole.name,
                                   .file = whole.file,
                                   .line = whole.line,
                                   .start =
                                       *dictionary_string(merger->dictionary, whole.name) ? 0 : whole.start,
                                   .kind = whole.kind};
    struct line_entry line = {.function = add_function(merger, shown)};

    return add_location(merger, merge_binary(merger, place->binary), 0, &line, 1);
}

uint32_t merger_node(struct merger *merger, uint32_t parent, uint32_t location)
{
    return trie_child(&merger->nodes, parent, location);
}

uint32_t merger_node_count(const struct merger *merger)
{
    return trie_count(&merger->nodes);
}

void merger_add_all_stacks(struct merger *merger)
{
    CLEANUP(u32_vector_free) u32_vector order = {0};

    for (uint32_t location = 1; location < merger->dictionary->locations.count; location++)
        merge_location(merger, location);
    dictionary_list_nodes(merger->dictionary, &order);
    VECTOR_FOREACH(node, &order)
        merger_stack(merger, *node);
}

uint32_t merger_stack(struct merger *merger, uint32_t node)
{
    const struct node_entry *nodes = merger->dictionary->nodes.items;
    uint32_t *ids = merger->ids[NODES].items;

    for (; node > 0 && ids[node] == 0; node = nodes[node].parent)
        vector_push(&merger->path, node);

    uint32_t id = ids[node];
    while (merger->path.count > 0) {
        node = merger->path.items[--merger->path.count];
        id = ids[node] = merger_node(merger, id, merge_location(merger, nodes[node].location));
    }
    return id;
}

static void finish_table(struct merger *merger, enum block_kind kind)
{
    block_writer_flush(&merger->writers[kind], &merger->codec, &merger->result.blocks);
    rows_free(&merger->writers[kind].rows);
}

/* The list begins with a line break, since an empty one would mean all. A name stands for all kinds. */
static void list_whole_events(struct merger *merger)
{
    CLEANUP(buffer_free) struct buffer names = {0};

    buffer_add_byte(&names, '\n');
    VECTOR_FOREACH(event, &merger->result.events) {
        bool is_whole = true;

        VECTOR_FOREACH(other, &merger->result.events)
            is_whole &=
                !text_equal(other->name, event->name) || !*vector_at(&merger->is_omitted, (size_t)other->id);
        if (is_whole)
            buffer_printf(&names, "%s\n", event->name);
    }
    merger->result.info.covered_events = keep(merger, buffer_text(&names));
}

/* order may be empty. */
static void write_sums(struct merger *merger, const struct stack_sums *sums, const u32_vector *order)
{
    uint64_t row[MAX_COLUMNS];

    for (size_t i = 0; i < sums->all.count; i++) {
        sums_make_row(&sums->all.items[i < order->count ? order->items[i] : i], row);
        write_row(merger, BLOCK_SAMPLES, row);
    }
    finish_table(merger, BLOCK_SAMPLES);
    merger->result.info.sample_rows = (int64_t)sums->all.count;
}

/* The locations are ranked as segment_repack() will number them. */
static void order_by_stack(struct merger *merger, const struct stack_sums *sums, u32_vector *ret)
{
    CLEANUP(u32_vector_free) u32_vector locations = {0}, places = {0};

    for (uint32_t id = 1; id < merger->locations.count; id++)
        vector_push(&locations, id);
    locations_sort(merger->locations.items, &locations);
    trie_order(merger->nodes.nodes.items, trie_count(&merger->nodes), &locations, &places);
    stack_sums_order(sums, places.items, ret);
}

const struct segment *merger_finish(struct merger *merger, struct stack_sums *sums, bool by_stack)
{
    CLEANUP(u32_vector_free) u32_vector order = {0};
    bool has_stacks = trie_count(&merger->nodes) > 0;

    stack_sums_finish(sums);
    trie_finish(&merger->nodes);
    if (by_stack)
        order_by_stack(merger, sums, &order);
    merger->codec.packing = has_stacks ? PACK_QUICKLY : PACK_TIGHTLY;
    for (enum block_kind kind = 0; kind < BLOCK_NODES; kind++)
        finish_table(merger, kind);
    VECTOR_FOREACH(node, &merger->nodes.nodes)
        write_row(merger, BLOCK_NODES, (uint64_t[]){node->parent, node->label});
    finish_table(merger, BLOCK_NODES);
    free_tables(merger);
    write_sums(merger, sums, &order);
    stack_sums_free(sums);
    if (has_stacks)
        segment_repack_in_tree_order(&merger->result);
    list_whole_events(merger);
    return &merger->result;
}
