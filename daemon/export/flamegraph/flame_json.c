#include "export/flamegraph/flame_json.h"

#include "base/time_text.h"
#include "export/flamegraph/flame_tree.h"
#include "export/json_text.h"
#include "query/analyze/diff.h"

/* Numbers at the end of an array that is still open. */
static void add_numbers(struct buffer *buffer, bool first, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!first || i > 0)
            buffer_add_byte(buffer, ',');
        buffer_add_decimal(buffer, numbers[i]);
    }
}

static void add_side(struct buffer *buffer, const char *key, const struct cursor *cursor, double scale)
{
    const struct survey *survey = cursor_survey(cursor);

    buffer_printf(buffer, "\"%s\":{\"title\":", key);
    json_add_string(buffer, survey->title);
    buffer_printf(buffer, ",\"samples\":%ju,\"scale\":%.9g", (uintmax_t)survey->samples, scale);
    if (survey->has_times && survey->has_wall_clock)
        buffer_printf(buffer, ",\"first\":\"%s\",\"last\":\"%s\"},\n",
                      format_time_rfc3339(survey->first_time).text,
                      format_time_rfc3339(survey->last_time).text);
    else
        buffer_add_text(buffer, ",\"first\":null,\"last\":null},\n");
}

static void add_heading(struct buffer *buffer, const struct cursor *cursor, const struct cursor *base,
                        const struct diff *diff)
{
    const struct stored_event *event = cursor_survey(cursor)->events[0];

    buffer_add_text(buffer, "{\"event\":");
    json_add_string(buffer, event->name);
    buffer_printf(buffer, ",\"weight_unit\":\"%s\",\n", event_unit_name(event->unit));
    add_side(buffer, "selection", cursor, 1);
    if (!base) {
        buffer_add_text(buffer, "\"base\":null,\n");
        return;
    }
    add_side(buffer, "base", base, diff->scale);
    buffer_printf(buffer, "\"per\":\"%s\",\n", normalization_name(diff->per));
}

static void add_verdicts(struct buffer *buffer, const struct flame_tree *tree, const struct diff *diff)
{
    CLEANUP(u64_vector_free) u64_vector verdicts = {0}; /* two for each value of flame_frame.match */
    CLEANUP(u64_vector_free) u64_vector ranks = {0};    /* one for each */

    vector_at(&ranks, diff->matching.matches.count);
    vector_at(&verdicts, 2 * diff->matching.matches.count + 1);
    VECTOR_FOREACH(row, &diff->rows) {
        verdicts.items[2 * (row->index + 1)] = row->self.verdict;
        verdicts.items[2 * (row->index + 1) + 1] = row->total.verdict;
        ranks.items[row->index + 1] = (uint64_t)(row - diff->rows.items) + 1;
    }
    buffer_add_text(buffer, "\"verdicts\":[");
    for (size_t id = 1; id < tree->frames.count; id++)
        add_numbers(buffer, id == 1, &verdicts.items[2 * (size_t)tree->frames.items[id].match], 2);
    buffer_add_text(buffer, "],\n\"ranks\":[");
    for (size_t id = 1; id < tree->frames.count; id++)
        add_numbers(buffer, id == 1, &ranks.items[tree->frames.items[id].match], 1);
    buffer_add_text(buffer, "],\n");
}

static void add_tables(struct buffer *buffer, const struct flame_tree *tree)
{
    buffer_add_text(buffer, "\"strings\":[\"\"");
    for (uint32_t id = 1; id <= tree->strings.strings.count; id++) {
        buffer_add_text(buffer, ",\n");
        json_add_string(buffer, string_table_text(&tree->strings, id));
    }
    buffer_add_text(buffer, "],\n\"frames\":[");
    for (size_t id = 1; id < tree->frames.count; id++)
        add_numbers(buffer, id == 1, (uint64_t[]){tree->frames.items[id].name, tree->frames.items[id].kind},
                    2);
    buffer_add_text(buffer, "],\n\"places\":[");
    for (size_t id = 1; id < tree->places.count; id++) {
        const struct flame_place *place = &tree->places.items[id];

        add_numbers(buffer, id == 1,
                    (uint64_t[]){place->frame - 1, place->file, place->line, place->binary, place->inlined},
                    5);
    }
    buffer_add_text(buffer, "],\n");
}

/* Depth first, so that a node's depth is enough to tell its parent. */
static int write_nodes(const struct flame_boxes *boxes, size_t sides, struct output *output,
                       struct error *error)
{
    CLEANUP(u32_vector_free) u32_vector first_child = {0}, sibling = {0};
    const struct trie *nodes = &boxes->nodes;
    uint64_t depth = 0;
    int r = 0;

    vector_at(&first_child, trie_count(nodes));
    vector_at(&sibling, trie_count(nodes));
    for (uint32_t node = trie_count(nodes); node > 0; node--) {
        uint32_t *first = &first_child.items[trie_node(nodes, node).parent];

        sibling.items[node] = *first;
        *first = node;
    }

    buffer_add_text(&output->buffer, "\"nodes\":[");
    for (uint32_t node = first_child.items[0]; node > 0 && r >= 0; r = output_drain(output, error)) {
        uint64_t fields[] = {depth, trie_node(nodes, node).label - 1,
                             flame_boxes_self(boxes, SIDE_CURRENT, node),
                             flame_boxes_self(boxes, SIDE_BASE, node)};

        add_numbers(&output->buffer, node == first_child.items[0], fields, 2 + sides);
        if (first_child.items[node] > 0) {
            node = first_child.items[node];
            depth++;
            continue;
        }
        for (; node > 0 && sibling.items[node] == 0; depth--)
            node = trie_node(nodes, node).parent;
        node = sibling.items[node];
    }
    buffer_add_text(&output->buffer, "]}\n");
    return r;
}

/* Leaves both cursors ready to be read again. */
static int compare(struct cursor *cursor, struct cursor *base, const param_list *params, struct diff *ret,
                   struct error *error)
{
    struct diff_options options;
    int r = diff_options_parse(params, &options, error);

    if (r < 0 || !base)
        return r;
    r = diff_compute(base, cursor, &options, ret, error);
    cursor_rewind(base);
    cursor_rewind(cursor);
    return r;
}

/* Turns the parameter rough, a number of stacks, into flame_tree.grain. The heap is never rough, because its
 * survey weighs what was allocated, while its graph shows what is left. */
static int choose_grain(struct cursor *cursor, bool has_base, const param_list *params, uint64_t *ret,
                        struct error *error)
{
    const struct stored_event *event = cursor_survey(cursor)->events[0];
    uint64_t stacks = 0;
    int r = params_unsigned(params, "rough", 1, UINT32_MAX, &stacks, error);

    if (r < 0 || stacks == 0 || stacks >= event->samples || has_base || event->kind == EVENT_HEAP)
        return r;
    *ret = event->weight / stacks;
    cursor_note(cursor,
                "this graph is rough: it is drawn from at most %ju of the stacks, so only the totals of "
                "processes and threads are exact",
                (uintmax_t)stacks);
    return 0;
}

int flame_json_write(struct cursor *cursor, struct cursor *base, const param_list *params,
                     struct output *output, struct error *error)
{
    CLEANUP(diff_free) struct diff diff = {0};
    CLEANUP(flame_tree_free) struct flame_tree tree = FLAME_TREE;
    struct buffer *buffer = &output->buffer;
    int r = compare(cursor, base, params, &diff, error);

    tree.matching = base ? &diff.matching : NULL;
    if (r >= 0)
        r = choose_grain(cursor, base, params, &tree.grain, error);
    if (r >= 0)
        r = flame_tree_read(&tree, cursor, base, error);
    if (r < 0)
        return r;

    if (tree.is_pruned)
        cursor_note(cursor, "there are too many boxes, so the smallest and deepest are merged into [smaller "
                            "calls]; select less to see them");
    add_heading(buffer, cursor, base, &diff);
    if (base)
        add_verdicts(buffer, &tree, &diff);
    add_tables(buffer, &tree);
    return write_nodes(&tree.boxes, base ? SIDE_COUNT : 1, output, error);
}
