#include "query/call_tree.h"

void call_tree_free(struct call_tree *tree)
{
    trie_free(&tree->nodes);
    vector_free(&tree->locations);
    vector_free(&tree->labels);
    vector_free(&tree->run_of_location);
}

static uint32_t add_location(void *context, uint32_t node, const struct location *location, uint32_t *id)
{
    struct call_tree *tree = context;

    if (*id == 0) {
        *id = location->id;
        *vector_at(&tree->locations, *id) = location;
    }
    return trie_child(&tree->nodes, node, *id);
}

static uint32_t find_run(struct call_tree *tree, const struct location *location)
{
    uint32_t *run = vector_at(&tree->run_of_location, location->id);

    if (*run == 0) {
        *run = (uint32_t)tree->labels.count + 1;
        for (size_t i = location->line_count; i-- > 0;)
            vector_push(&tree->labels, tree->label_frame(tree->context, location, &location->lines[i]));
        vector_push(&tree->labels, 0);
    }
    return *run;
}

static uint32_t add_frames(void *context, uint32_t node, const struct location *location, uint32_t *run)
{
    struct call_tree *tree = context;

    if (*run == 0)
        *run = find_run(tree, location);
    for (const uint32_t *label = &tree->labels.items[*run - 1]; *label; label++)
        if (!tree->merges_recursion || node == 0 || call_tree_label(tree, node) != *label)
            node = trie_child(&tree->nodes, node, *label);
    return node;
}

uint32_t call_tree_add(struct call_tree *tree, struct cursor *cursor)
{
    return cursor_fold_stack(cursor, tree->label_frame ? add_frames : add_location, tree);
}

void call_tree_path(const struct call_tree *tree, uint32_t node, u32_vector *path)
{
    for (path->count = 0; node > 0; node = call_tree_parent(tree, node))
        vector_push(path, call_tree_label(tree, node));
}

void call_tree_relabel(struct call_tree *tree, const uint32_t *numbers)
{
    VECTOR_FOREACH(node, &tree->nodes.nodes)
        node->label = numbers[node->label];
}
