#include "export/stack_tree.h"

void stack_tree_free(struct stack_tree *tree)
{
    trie_free(&tree->nodes);
    vector_free(&tree->locations);
}

static uint32_t add_location(void *context, uint32_t caller, const struct location *location)
{
    struct stack_tree *tree = context;

    *vector_at(&tree->locations, location->id) = location;
    return trie_child(&tree->nodes, caller, location->id);
}

uint32_t stack_tree_add(struct stack_tree *tree, struct cursor *cursor)
{
    return cursor_fold_stack(cursor, add_location, tree);
}

void stack_tree_lay_out(const struct stack_tree *tree, uint32_t *counts)
{
    uint32_t last = trie_count(&tree->nodes);

    for (uint32_t node = last; node > 0; node--)
        counts[stack_tree_parent(tree, node)] += counts[node];

    /* Each node takes its subtree's room from its parent's. Its own things come after its children's. */
    counts[0] = 0;
    for (uint32_t node = 1; node <= last; node++) {
        uint32_t *parent = &counts[stack_tree_parent(tree, node)], size = counts[node];

        counts[node] = *parent;
        *parent += size;
    }
}

void stack_tree_renumber(struct stack_tree *tree, const uint32_t *numbers)
{
    VECTOR_FOREACH(node, &tree->nodes.nodes)
        node->label = numbers[node->label];
}

void stack_tree_path(const struct stack_tree *tree, uint32_t node, u32_vector *path)
{
    for (path->count = 0; node > 0; node = stack_tree_parent(tree, node))
        vector_push(path, stack_tree_location_id(tree, node));
}
