/* The stacks of a cursor as one tree, in which equal stacks are one node whatever their segment.
 *
 * Nodes count from 1 in order of appearance, and 0 is the root. So a node's number is above its parent's, and
 * one pass downwards through the numbers sums any cost up the tree. The tree holds no costs itself: keep them
 * in a vector indexed by node.
 *
 * A zeroed tree has a node for each machine frame, labelled with the id of its location. With label_frame it
 * has one for each function, inlined ones too, and frames that get the same label are not told apart. */
#pragma once

#include "base/trie.h"
#include "query/cursor.h"

struct call_tree {
    /* Is asked once about each line of a location, the outermost first. A label is never 0. */
    uint32_t (*label_frame)(void *context, const struct location *location, const struct source_line *line);
    void *context;
    bool merges_recursion; /* a frame with its caller's label stays in the caller's node */

    struct trie nodes;
    VECTOR(const struct location *) locations; /* without label_frame: by id, NULL if not in the tree */
    u32_vector labels;                         /* with it: a run for each location, ending with 0 */
    u32_vector run_of_location;                /* where that starts, plus one */
};

/* For one that is fed by a cursor with needs.tree_order. */
#define CALL_TREE_IN_ORDER(...) ((struct call_tree){.nodes.has_windows = true, __VA_ARGS__})

void call_tree_free(struct call_tree *tree);

/* Adds the stack that the cursor is at, and returns its leaf. A pass over a cursor can feed only one tree,
 * and a tree can be fed by only one cursor. */
uint32_t call_tree_add(struct call_tree *tree, struct cursor *cursor);

/* Replaces path with the labels from a node up to the root. */
void call_tree_path(const struct call_tree *tree, uint32_t node, u32_vector *path);

/* Replaces each label with numbers[label]. After that no stack can be added, and no location looked up. */
void call_tree_relabel(struct call_tree *tree, const uint32_t *numbers);

static inline uint32_t call_tree_count(const struct call_tree *tree)
{
    return trie_count(&tree->nodes);
}

static inline uint32_t call_tree_parent(const struct call_tree *tree, uint32_t node)
{
    return trie_node(&tree->nodes, node).parent;
}

static inline uint32_t call_tree_label(const struct call_tree *tree, uint32_t node)
{
    return trie_node(&tree->nodes, node).label;
}

/* Only in a tree without label_frame. */
static inline const struct location *call_tree_location(const struct call_tree *tree, uint32_t node)
{
    return tree->locations.items[call_tree_label(tree, node)];
}
