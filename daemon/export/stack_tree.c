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

void stack_tree_path(const struct stack_tree *tree, uint32_t node, u32_vector *path)
{
    for (path->count = 0; node > 0; node = stack_tree_parent(tree, node))
        vector_push(path, stack_tree_location_id(tree, node));
}
