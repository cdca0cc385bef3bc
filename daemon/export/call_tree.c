#include "export/call_tree.h"

void call_tree_free(struct call_tree *tree)
{
    trie_free(&tree->nodes);
    key_table_free(&tree->frames);
    string_table_free(&tree->names);
    vector_free(&tree->frame_of_function);
}

static uint32_t intern_frame(struct call_tree *tree, const struct function *function)
{
    CLEANUP(buffer_free) struct buffer spelling = {0};

    if (tree->spell)
        tree->spell(function, &spelling);

    uint32_t name =
        string_table_intern(&tree->names, tree->spell ? buffer_text(&spelling) : function->name, NULL);
    return pair_intern(&tree->frames, name, function->binary->kernel, NULL);
}

static uint32_t add_location(void *context, uint32_t node, const struct location *location)
{
    struct call_tree *tree = context;

    for (size_t i = location->line_count; i-- > 0;) {
        const struct function *function = location->lines[i].function;
        uint32_t *frame = vector_at(&tree->frame_of_function, function->id);

        if (*frame == 0)
            *frame = intern_frame(tree, function);
        node = trie_child(&tree->nodes, node, *frame);
    }
    return node;
}

uint32_t call_tree_add(struct call_tree *tree, struct cursor *cursor)
{
    return cursor_fold_stack(cursor, add_location, tree);
}

static int compare_frames(const void *a, const void *b, void *tree)
{
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    int order = strcmp(call_tree_frame_name(tree, left), call_tree_frame_name(tree, right));

    return order ? order
                 : COMPARE(call_tree_frame_in_kernel(tree, left), call_tree_frame_in_kernel(tree, right));
}

/* A counting sort, since there are far fewer names than nodes. */
static void sort_nodes_by_name(const struct call_tree *tree, u32_vector *ret)
{
    CLEANUP(u32_vector_free) u32_vector frames = {0}, next_place = {0};
    uint32_t place = 0;

    for (uint32_t frame = 1; frame <= tree->frames.count; frame++)
        vector_push(&frames, frame);
    if (frames.count > 1)
        qsort_r(frames.items, frames.count, sizeof(uint32_t), compare_frames, (void *)tree);

    vector_at(&next_place, tree->frames.count);
    for (uint32_t node = 1; node <= trie_count(&tree->nodes); node++)
        next_place.items[call_tree_frame(tree, node)]++;
    VECTOR_FOREACH(frame, &frames) {
        uint32_t count = next_place.items[*frame];

        next_place.items[*frame] = place;
        place += count;
    }

    for (uint32_t node = 1; node <= trie_count(&tree->nodes); node++)
        *vector_at(ret, next_place.items[call_tree_frame(tree, node)]++) = node;
}

void call_tree_order(const struct call_tree *tree, u32_vector *ret)
{
    CLEANUP(u32_vector_free) u32_vector by_name = {0}, descendants = {0}, placed = {0};
    uint32_t count = trie_count(&tree->nodes);

    vector_at(&descendants, count);
    for (uint32_t node = count; node > 0; node--)
        descendants.items[call_tree_parent(tree, node)] += descendants.items[node] + 1;

    /* First each node's distance from its parent: one more than its earlier siblings' subtrees hold. */
    sort_nodes_by_name(tree, &by_name);
    vector_at(&placed, count);
    vector_at(ret, count);
    VECTOR_FOREACH(node, &by_name) {
        uint32_t *siblings = &placed.items[call_tree_parent(tree, *node)];

        ret->items[*node] = *siblings + 1;
        *siblings += descendants.items[*node] + 1;
    }
    for (uint32_t node = 1; node <= count; node++)
        ret->items[node] += ret->items[call_tree_parent(tree, node)];
}
