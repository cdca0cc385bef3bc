#include "fleet/encoder.h"

#include "base/hash.h"
#include "base/text.h"
#include "fleet/clickhouse.h"
#include "fleet/row_binary.h"
#include "model/wait.h"

/* About 4 MiB. */
#define MAX_SENT_IDS 200000

/* A prefix of some stack. */
struct node {
    uint64_t id, frame_id;
    const struct location *location;
    uint32_t caller;
    int32_t sent_for; /* a day, or -1; spares a lookup for each window */
};

/* One row of samples. Its entries are a list, in order of first appearance. */
struct row {
    uint32_t series;
    int64_t time;
    uint32_t first_entry, last_entry, entry_count;
    uint64_t count, weight;
};

struct entry {
    uint32_t node, next;
    uint64_t count, weight;
};

struct encoder {
    const struct outbox_batch *batch;
    struct sent_ids *sent;
    struct encoded_rows *output;
    struct buffer scratch;

    u64_vector frame_ids; /* by location */
    struct key_table node_keys;
    VECTOR(struct node) nodes;

    struct string_table series; /* the columns from host to label_values, encoded */
    struct key_table sources;   /* (thread, event) */
    u32_vector series_of_source;
    struct key_table row_keys;   /* (series, window) */
    struct key_table entry_keys; /* (row, node) */
    VECTOR(struct row) rows;
    VECTOR(struct entry) entries;
};

void sent_ids_free(struct sent_ids *sent)
{
    key_table_free(&sent->keys);
    *sent = (struct sent_ids){0};
}

void encoded_rows_free(struct encoded_rows *rows)
{
    buffer_free(&rows->frames);
    buffer_free(&rows->stacks);
    buffer_free(&rows->samples);
}

static void encoder_free(struct encoder *encoder)
{
    buffer_free(&encoder->scratch);
    vector_free(&encoder->frame_ids);
    key_table_free(&encoder->node_keys);
    vector_free(&encoder->nodes);
    string_table_free(&encoder->series);
    key_table_free(&encoder->sources);
    vector_free(&encoder->series_of_source);
    key_table_free(&encoder->row_keys);
    key_table_free(&encoder->entry_keys);
    vector_free(&encoder->rows);
    vector_free(&encoder->entries);
}

/* An array with an item for each line of a location. */
#define ADD_LINES(row, location, line, add_item)                        \
    do {                                                                \
        buffer_add_varint(row, (location)->line_count);                 \
        for (const struct source_line *line = (location)->lines;        \
             line < (location)->lines + (location)->line_count; line++) \
            add_item;                                                   \
    } while (0)

void encoder_add_frame(struct buffer *row, const struct location *location)
{
    const struct stored_binary *binary = location->binary;
    const struct function *real = location->lines[location->line_count - 1].function;
    uint32_t kind = real->kind == CODE_KERNEL ? CODE_NATIVE : real->kind;
    bool placeless = (binary->address_kind == ADDRESS_RUN_TIME || kind != CODE_NATIVE) && real->named;

    row_add_text(row, binary->path);
    row_add_text(row, binary->build_id);
    row_add_number(row, binary->address_kind, 1);
    row_add_number(row, binary->kernel, 1);
    row_add_number(row, placeless ? 0 : location->address, 8);
    row_add_number(row, placeless ? 0 : real->start, 8);
    row_add_number(row, placeless ? 0 : real->size, 8);
    row_add_number(row, kind << FRAME_KIND_SHIFT | MIN(real->local, (1U << FRAME_KIND_SHIFT) - 1), 4);
    ADD_LINES(row, location, line, row_add_text(row, line->function->named ? line->function->name : ""));
    ADD_LINES(row, location, line,
              row_add_text(row, text_equal(line->function->linkage_name, line->function->name)
                                    ? ""
                                    : line->function->linkage_name));
    ADD_LINES(row, location, line, row_add_text(row, line->function->file));
    ADD_LINES(row, location, line, row_add_number(row, line->function->line, 4));
    ADD_LINES(row, location, line, row_add_text(row, line->file));
    ADD_LINES(row, location, line, row_add_number(row, line->line, 4));
}

static uint64_t frame_id(struct encoder *encoder, const struct location *location)
{
    uint64_t *id = vector_at(&encoder->frame_ids, location->id);

    if (*id == 0) {
        encoder->scratch.size = 0;
        encoder_add_frame(&encoder->scratch, location);
        *id = hash_bytes(encoder->scratch.data, encoder->scratch.size, 0);
    }
    return *id;
}

static uint32_t step(void *context, uint32_t caller, const struct location *location, uint32_t *memo)
{
    struct encoder *encoder = context;
    uint64_t frame = frame_id(encoder, location);
    uint64_t id = encoder_stack_id(encoder->nodes.items[caller].id, frame);
    bool added;
    uint32_t node = key_table_intern(&encoder->node_keys, &id, &added);

    (void)memo;
    if (added)
        vector_push(&encoder->nodes, (struct node){id, frame, location, caller, -1});
    return node;
}

/* Begins a row of stacks or frames, unless the server has it. */
static bool begin_definition(struct encoder *encoder, struct buffer *rows, uint16_t day, uint64_t id)
{
    bool added;

    key_table_intern(&encoder->sent->keys, &(uint64_t){id + day}, &added);
    if (added) {
        row_add_number(rows, day, 2);
        row_add_number(rows, id, 8);
    }
    return added;
}

static void define_stack(struct encoder *encoder, uint32_t leaf, uint16_t day)
{
    struct encoded_rows *output = encoder->output;
    struct node *nodes = encoder->nodes.items;
    size_t depth = 0;

    if (nodes[leaf].sent_for == day)
        return;
    nodes[leaf].sent_for = day;
    if (!begin_definition(encoder, &output->stacks, day, nodes[leaf].id))
        return;
    for (uint32_t node = leaf; node > 0; node = nodes[node].caller, depth++)
        if (begin_definition(encoder, &output->frames, day, nodes[node].frame_id))
            encoder_add_frame(&output->frames, nodes[node].location);

    buffer_add_varint(&output->stacks, depth);
    uint8_t *ids = buffer_reserve(&output->stacks, depth * sizeof(uint64_t));
    output->stacks.size += depth * sizeof(uint64_t);
    for (uint32_t node = leaf; node > 0; node = nodes[node].caller)
        memcpy(ids + --depth * sizeof(uint64_t), &nodes[node].frame_id, sizeof(uint64_t));
}

/* Command lines stay on the host: they can hold passwords. */
static void add_series(struct buffer *row, const struct sample *sample)
{
    const struct stored_process *process = sample->thread->process;
    const struct stored_labels *labels = sample->thread->labels;

    row_add_text(row, process->host);
    row_add_text(row, sample->event->name);
    row_add_number(row, sample->event->kind, 1);
    row_add_number(row, sample->event->unit, 1);
    row_add_text(row, sample->thread->name);
    row_add_text(row, process->name);
    row_add_number(row, process->pid, 4);
    row_add_text(row, process->executable);
    row_add_text(row, labels->cgroup);
    row_add_text(row, labels->unit);
    row_add_text(row, labels->container);
    buffer_add_varint(row, labels->others.count);
    VECTOR_FOREACH(label, &labels->others)
        row_add_text(row, label->name);
    buffer_add_varint(row, labels->others.count);
    VECTOR_FOREACH(label, &labels->others)
        row_add_text(row, label->value);
}

static uint32_t intern_series(struct encoder *encoder, const struct sample *sample)
{
    uint32_t source = pair_intern(&encoder->sources, sample->thread->id, sample->event->id, NULL);
    uint32_t *series = vector_at(&encoder->series_of_source, source);

    if (*series == 0) {
        encoder->scratch.size = 0;
        add_series(&encoder->scratch, sample);
        *series =
            string_table_intern_bytes(&encoder->series, encoder->scratch.data, encoder->scratch.size, NULL);
    }
    return *series;
}

static void add_part(struct encoder *encoder, const struct sample *sample, struct wait part)
{
    const struct outbox_batch *batch = encoder->batch;
    uint32_t series = intern_series(encoder, sample), node = cursor_fold_stack(batch->cursor, step, encoder);
    int64_t window = (part.since - batch->since) / batch->window;
    bool added;

    uint32_t row_id = pair_intern(&encoder->row_keys, series, (uint32_t)window, &added);
    struct row *row = vector_at(&encoder->rows, row_id - 1);
    if (added)
        *row = (struct row){.series = series, .time = batch->since + window * batch->window};

    uint32_t entry_id = pair_intern(&encoder->entry_keys, row_id, node, &added);
    struct entry *entry = vector_at(&encoder->entries, entry_id);
    if (added) {
        entry->node = node;
        *(row->last_entry ? &encoder->entries.items[row->last_entry].next : &row->first_entry) = entry_id;
        row->last_entry = entry_id;
        row->entry_count++;
    }
    entry->count += sample_multiplicity(sample);
    entry->weight += part.weight;
    row->count += sample_multiplicity(sample);
    row->weight += part.weight;
}

/* A wait counts in each window that it reaches, so a window is the same in any batch. */
static void add_sample(struct encoder *encoder, const struct sample *sample)
{
    struct wait rest = wait_ending_at(sample->time, sample->duration, sample->weight), part;

    while (wait_take_slot(&rest, encoder->batch->since, encoder->batch->window, &part))
        add_part(encoder, sample, part);
}

static void write_row(struct encoder *encoder, const struct row *row)
{
    const struct interned_string *series = &encoder->series.strings.items[row->series - 1];
    const struct entry *entries = encoder->entries.items;
    struct buffer *output = &encoder->output->samples;
    uint16_t day = (uint16_t)(row->time / DAY);

    row_add_number(output, day, 2);
    row_add_number(output, (uint64_t)(outbox_window_start(row->time, CLICKHOUSE_PERIOD) / SECOND), 4);
    row_add_number(output, (uint64_t)(row->time / SECOND), 4);
    row_add_number(output, (uint64_t)(encoder->batch->window / SECOND), 4);
    row_add_number(output, encoder->batch->origin, 8);
    row_add_number(output, hash_bytes(series->text, series->size, 0), 8);
    buffer_add(output, series->text, series->size);
    row_add_number(output, row->count, 8);
    row_add_number(output, row->weight, 8);

    buffer_add_varint(output, row->entry_count);
    for (uint32_t i = row->first_entry; i > 0; i = entries[i].next) {
        define_stack(encoder, entries[i].node, day);
        row_add_number(output, encoder->nodes.items[entries[i].node].id, 8);
    }
    buffer_add_varint(output, row->entry_count);
    for (uint32_t i = row->first_entry; i > 0; i = entries[i].next)
        row_add_number(output, entries[i].count, 8);
    buffer_add_varint(output, row->entry_count);
    for (uint32_t i = row->first_entry; i > 0; i = entries[i].next)
        row_add_number(output, entries[i].weight, 8);
}

int encoder_encode(const struct outbox_batch *batch, struct sent_ids *sent, struct encoded_rows *rows,
                   struct error *error)
{
    CLEANUP(encoder_free) struct encoder encoder = {.batch = batch, .sent = sent, .output = rows};
    const struct sample *sample;
    int r;

    encoder.node_keys = encoder.sources = encoder.row_keys = encoder.entry_keys = KEY_TABLE(1);
    vector_push(&encoder.nodes, (struct node){0});
    if (sent->keys.count == 0 || sent->keys.count > MAX_SENT_IDS) {
        sent_ids_free(sent);
        sent->keys = KEY_TABLE(1);
    }

    /* Of the heap, only allocations go: what is still allocated is no sum over windows. */
    while ((r = cursor_next(batch->cursor, &sample, error)) > 0)
        if (sample->action == SAMPLE_TAKEN)
            add_sample(&encoder, sample);
    if (r < 0)
        return r;
    VECTOR_FOREACH(row, &encoder.rows)
        write_row(&encoder, row);
    return 0;
}
