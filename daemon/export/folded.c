/* Folded stacks: a line "COMM;outermost;...;leaf WEIGHT" for each distinct stack, in order of thread name
 * and then of each frame's name. */
#include "base/clock.h"
#include "base/intern.h"
#include "export/format.h"
#include "export/node_tags.h"
#include "query/call_tree.h"

struct line {
    uint32_t comm, node;
    uint64_t weight;
};

typedef VECTOR(struct line) line_vector;

/* A frame of the stack last written. Neighbouring lines share most of their text. */
struct path_step {
    uint32_t node;
    size_t end; /* in path_text */
};

struct folded {
    struct call_tree tree; /* labelled with names */
    struct string_table names, comms;
    u32_vector name_of_function;
    u32_vector comm_of_thread;
    struct node_tags line_keys; /* tagged with comms */
    line_vector lines;
    VECTOR(struct path_step) path;
    struct buffer path_text;
    u32_vector missing;
};

static void folded_free(struct folded *folded)
{
    call_tree_free(&folded->tree);
    string_table_free(&folded->names);
    string_table_free(&folded->comms);
    vector_free(&folded->name_of_function);
    vector_free(&folded->comm_of_thread);
    node_tags_free(&folded->line_keys);
    vector_free(&folded->lines);
    vector_free(&folded->path);
    buffer_free(&folded->path_text);
    vector_free(&folded->missing);
}

static void add_name(struct buffer *buffer, const char *name)
{
    for (; *name; name++)
        buffer_add_byte(buffer, *name == ';' ? '_' : (uint8_t)*name);
}

static uint32_t intern_name(void *context, const struct location *location, const struct source_line *line)
{
    struct folded *folded = context;
    uint32_t *id = vector_at(&folded->name_of_function, line->function->id);

    if (*id == 0) {
        CLEANUP(buffer_free) struct buffer name = {0};

        add_name(&name, line->function->full_name);
        if (location->binary->kernel)
            buffer_add_text(&name, "_[k]");
        *id = string_table_intern(&folded->names, buffer_text(&name), NULL);
    }
    return *id;
}

static uint32_t intern_comm(struct folded *folded, const struct stored_thread *thread)
{
    uint32_t *comm = vector_at(&folded->comm_of_thread, thread->id);

    if (*comm == 0) {
        CLEANUP(buffer_free) struct buffer name = {0};

        add_name(&name, *thread->name ? thread->name : "[unknown]");
        *comm = string_table_intern(&folded->comms, buffer_text(&name), NULL);
    }
    return *comm;
}

static void add_sum(struct folded *folded, struct cursor *cursor, const struct stored_thread *thread,
                    uint64_t weight)
{
    uint32_t comm = intern_comm(folded, thread), node = call_tree_add(&folded->tree, cursor);
    uint32_t id = node_tags_intern(&folded->line_keys, node, comm);

    if (id > folded->lines.count)
        vector_push(&folded->lines, (struct line){.comm = comm, .node = node});
    vector_at(&folded->lines, id - 1)->weight += weight;
}

static int compare_names(const void *a, const void *b, void *names)
{
    return strcmp(string_table_text(names, *(const uint32_t *)a),
                  string_table_text(names, *(const uint32_t *)b));
}

static void sort_texts(struct string_table *table, u32_vector *ret)
{
    for (uint32_t id = 1; id <= table->strings.count; id++)
        vector_push(ret, id);
    if (ret->count > 1)
        qsort_r(ret->items, ret->count, sizeof(uint32_t), compare_names, table);
}

/* By the place of each line's comm or node. Lines of one place keep their order. */
static void sort_lines_by(line_vector *lines, bool by_comm, const u32_vector *places)
{
    CLEANUP(u32_vector_free) u32_vector ends = {0};
    line_vector sorted = {0};

    vector_at(&ends, places->count);
    VECTOR_FOREACH(line, lines)
        ends.items[places->items[by_comm ? line->comm : line->node]]++;
    u32_vector_accumulate(&ends);
    vector_reserve(&sorted, lines->count);
    for (size_t i = sorted.count = lines->count; i-- > 0;) {
        struct line line = lines->items[i];

        sorted.items[--ends.items[places->items[by_comm ? line.comm : line.node]]] = line;
    }
    vector_free(lines);
    *lines = sorted;
}

static void sort_lines(struct folded *folded)
{
    CLEANUP(u32_vector_free) u32_vector names = {0}, comms = {0}, node_places = {0}, comm_places = {0};

    sort_texts(&folded->names, &names);
    trie_order(folded->tree.nodes.nodes.items, call_tree_count(&folded->tree), &names, &node_places);
    sort_lines_by(&folded->lines, false, &node_places);

    sort_texts(&folded->comms, &comms);
    for (uint32_t place = 0; place < comms.count; place++)
        *vector_at(&comm_places, comms.items[place]) = place;
    sort_lines_by(&folded->lines, true, &comm_places);
}

static void add_text(struct buffer *buffer, const struct string_table *table, uint32_t id)
{
    buffer_add(buffer, table->strings.items[id - 1].text, table->strings.items[id - 1].size);
}

/* Makes path_text the frames down to node. Of two different nodes the higher cannot be the other's
 * ancestor, so stepping up from the higher each time finds the last frame they share. */
static void move_path(struct folded *folded, uint32_t node)
{
    const struct call_tree *tree = &folded->tree;
    struct path_step shared;

    while ((shared = folded->path.items[folded->path.count - 1]).node != node) {
        if (shared.node > node) {
            folded->path.count--;
        } else {
            vector_push(&folded->missing, node);
            node = call_tree_parent(tree, node);
        }
    }

    folded->path_text.size = shared.end;
    while (folded->missing.count > 0) {
        node = folded->missing.items[--folded->missing.count];
        buffer_add_byte(&folded->path_text, ';');
        add_text(&folded->path_text, &folded->names, call_tree_label(tree, node));
        vector_push(&folded->path, (struct path_step){node, folded->path_text.size});
    }
}

static int write_lines(struct folded *folded, uint64_t unit, struct output *output, struct error *error)
{
    vector_push(&folded->path, (struct path_step){0});
    VECTOR_FOREACH(line, &folded->lines) {
        move_path(folded, line->node);
        add_text(&output->buffer, &folded->comms, line->comm);
        buffer_add(&output->buffer, folded->path_text.data, folded->path_text.size);
        buffer_add_byte(&output->buffer, ' ');
        buffer_add_decimal(&output->buffer, (line->weight + unit / 2) / unit);
        buffer_add_byte(&output->buffer, '\n');

        int r = output_drain(output, error);
        if (r < 0)
            return r;
    }
    return 0;
}

/* Writes the lines so far, and starts afresh. */
static int write_part(struct folded *folded, const struct export_request *request, struct error *error)
{
    const struct stored_event *event = cursor_survey(request->cursor)->events[0];

    node_tags_free(&folded->line_keys);
    trie_finish(&folded->tree.nodes);

    int r = cursor_check_room(request->cursor, call_tree_count(&folded->tree) * TRIE_ORDER_BYTES, error);
    if (r < 0)
        return r;
    sort_lines(folded);
    r = write_lines(folded, event_has_waits(event) ? MICROSECOND : 1, request->output, error);
    trie_free(&folded->tree.nodes);
    folded->lines.count = folded->path.count = 0;
    cursor_forget_folds(request->cursor);
    return r;
}

static int folded_write(const struct export_request *request, struct error *error)
{
    CLEANUP(folded_free)
    struct folded folded = {.tree = CALL_TREE_IN_ORDER(.label_frame = intern_name, .context = &folded)};
    const struct stored_event *event = cursor_survey(request->cursor)->events[0];
    bool by_weight = event_has_waits(event) || event->unit == UNIT_BYTES;
    const struct sum *sum;
    int r;

    while ((r = cursor_next_sum(request->cursor, &sum, error)) > 0) {
        uint64_t weight = by_weight ? sum->amount.weight : sum->amount.samples;

        if (weight > 0)
            add_sum(&folded, request->cursor, sum->thread, weight);
        if (export_part_is_full(request->cursor, call_tree_count(&folded.tree), folded.lines.count) &&
            (r = write_part(&folded, request, error)) < 0)
            break;
    }
    return r < 0 ? r : write_part(&folded, request, error);
}

const struct format folded_format = {
    .name = "folded",
    .content_type = "text/plain; charset=utf-8",
    .one_event = true,
    .reads_sums = true,
    .hides_thread_ids = true,
    .shows_heap = true,
    .write = folded_write,
};
