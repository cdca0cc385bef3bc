/* Folded stacks: a line "COMM;outermost;...;leaf WEIGHT" for each distinct stack, in order of thread name
 * and then of each frame's name. */
#include "base/clock.h"
#include "base/intern.h"
#include "export/format.h"
#include "export/node_tags.h"
#include "query/call_tree.h"

struct line {
    const char *comm;
    uint32_t node;
    uint32_t place; /* of the node, by call_tree_order() */
    uint64_t weight;
};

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
    VECTOR(struct line) lines;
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
        vector_push(&folded->lines,
                    (struct line){.comm = string_table_text(&folded->comms, comm), .node = node});
    vector_at(&folded->lines, id - 1)->weight += weight;
}

static int compare_names(const void *a, const void *b, void *names)
{
    return strcmp(string_table_text(names, *(const uint32_t *)a),
                  string_table_text(names, *(const uint32_t *)b));
}

static int compare_lines(const void *a, const void *b)
{
    const struct line *left = a, *right = b;

    return left->comm == right->comm ? COMPARE(left->place, right->place) : strcmp(left->comm, right->comm);
}

static void sort_lines(struct folded *folded)
{
    CLEANUP(u32_vector_free) u32_vector names = {0}, places = {0};

    for (uint32_t name = 1; name <= folded->names.strings.count; name++)
        vector_push(&names, name);
    if (names.count > 1)
        qsort_r(names.items, names.count, sizeof(uint32_t), compare_names, &folded->names);
    call_tree_order(&folded->tree, &names, &places);
    VECTOR_FOREACH(line, &folded->lines)
        line->place = places.items[line->node];
    vector_sort(&folded->lines, compare_lines);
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
        buffer_add_text(&folded->path_text, string_table_text(&folded->names, call_tree_label(tree, node)));
        vector_push(&folded->path, (struct path_step){node, folded->path_text.size});
    }
}

static int write_lines(struct folded *folded, uint64_t unit, struct output *output, struct error *error)
{
    vector_push(&folded->path, (struct path_step){0});
    VECTOR_FOREACH(line, &folded->lines) {
        move_path(folded, line->node);
        buffer_add_text(&output->buffer, line->comm);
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

static int folded_write(const struct export_request *request, struct error *error)
{
    CLEANUP(folded_free) struct folded folded = {.tree = {.label_frame = intern_name, .context = &folded}};
    const struct stored_event *event = cursor_survey(request->cursor)->events[0];
    bool by_weight = event_has_waits(event) || event->unit == UNIT_BYTES;
    const struct sum *sum;
    int r;

    while ((r = cursor_next_sum(request->cursor, &sum, error)) > 0) {
        uint64_t weight = by_weight ? sum->amount.weight : sum->amount.samples;

        if (weight > 0)
            add_sum(&folded, request->cursor, sum->thread, weight);
    }
    node_tags_free(&folded.line_keys);
    if (r >= 0)
        r = cursor_check_room(request->cursor, call_tree_count(&folded.tree) * CALL_TREE_ORDER_BYTES, error);
    if (r < 0)
        return r;
    sort_lines(&folded);
    return write_lines(&folded, event_has_waits(event) ? MICROSECOND : 1, request->output, error);
}

const struct format folded_format = {
    .name = "folded",
    .content_type = "text/plain; charset=utf-8",
    .one_event = true,
    .reads_sums = true,
    .shows_heap = true,
    .write = folded_write,
};
