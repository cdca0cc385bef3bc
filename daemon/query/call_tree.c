#include "query/call_tree.h"

void call_tree_free(struct call_tree *tree)
{
    trie_free(&tree->nodes);
    vector_free(&tree->locations);
    vector_free(&tree->labels);
    vector_free(&tree->run_of_location);
}

static uint32_t add_location(void *context, uint32_t node, const struct location *location)
{
    struct call_tree *tree = context;

    *vector_at(&tree->locations, location->id) = location;
    return trie_child(&tree->nodes, node, location->id);
}

static const uint32_t *find_labels(struct call_tree *tree, const struct location *location)
{
    uint32_t *run = vector_at(&tree->run_of_location, location->id);

    if (*run == 0) {
        *run = (uint32_t)tree->labels.count + 1;
        for (size_t i = location->line_count; i-- > 0;)
            vector_push(&tree->labels, tree->label_frame(tree->context, location, &location->lines[i]));
        vector_push(&tree->labels, 0);
    }
    return &tree->labels.items[*run - 1];
}

static uint32_t add_frames(void *context, uint32_t node, const struct location *location)
{
    struct call_tree *tree = context;

    for (const uint32_t *label = find_labels(tree, location); *label; label++)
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

void call_tree_lay_out(const struct call_tree *tree, uint32_t *counts)
{
    uint32_t last = call_tree_count(tree);

    for (uint32_t node = last; node > 0; node--)
        counts[call_tree_parent(tree, node)] += counts[node];

    /* Each node takes its subtree's room from its parent's. Its own things come after its children's. */
    counts[0] = 0;
    for (uint32_t node = 1; node <= last; node++) {
        uint32_t *parent = &counts[call_tree_parent(tree, node)], size = counts[node];

        counts[node] = *parent;
        *parent += size;
    }
}

/* A counting sort, since there are far fewer labels than nodes. */
static void sort_nodes(const struct call_tree *tree, const u32_vector *labels, u32_vector *ret)
{
    CLEANUP(u32_vector_free) u32_vector next_place = {0};
    uint32_t place = 0;

    for (uint32_t node = 1; node <= call_tree_count(tree); node++)
        ++*vector_at(&next_place, call_tree_label(tree, node));
    VECTOR_FOREACH(label, labels) {
        uint32_t *next = vector_at(&next_place, *label), count = *next;

        *next = place;
        place += count;
    }
    for (uint32_t node = 1; node <= call_tree_count(tree); node++)
        *vector_at(ret, next_place.items[call_tree_label(tree, node)]++) = node;
}

void call_tree_order(const struct call_tree *tree, const u32_vector *labels, u32_vector *ret)
{
    CLEANUP(u32_vector_free) u32_vector sorted = {0}, descendants = {0}, placed = {0};
    uint32_t count = call_tree_count(tree);

    vector_at(&descendants, count);
    for (uint32_t node = count; node > 0; node--)
        descendants.items[call_tree_parent(tree, node)] += descendants.items[node] + 1;

    /* First each node's distance from its parent: one more than its earlier siblings' subtrees hold. */
    sort_nodes(tree, labels, &sorted);
    vector_at(&placed, count);
    vector_at(ret, count);
    VECTOR_FOREACH(node, &sorted) {
        uint32_t *siblings = &placed.items[call_tree_parent(tree, *node)];

        ret->items[*node] = *siblings + 1;
        *siblings += descendants.items[*node] + 1;
    }
    for (uint32_t node = 1; node <= count; node++)
        ret->items[node] += ret->items[call_tree_parent(tree, node)];
}
