/* A call tree by function name, in which inlined functions are frames of their own.
 *
 * Nodes and frames count from 1. Node 0 is the root, and a node's number is above its parent's, so one
 * pass downwards through the numbers sums any cost up the tree. The tree holds no costs itself: keep them
 * in a vector indexed by node. It owns its names, and so can outlive the cursor. */
#pragma once

#include "base/buffer.h"
#include "base/intern.h"
#include "base/trie.h"
#include "query/cursor.h"

struct call_tree {
    /* Appends the name to go by. Functions spelled alike are one frame. NULL keeps their own names. */
    void (*spell)(const struct function *function, struct buffer *name);
    struct trie nodes;       /* labelled with frames */
    struct key_table frames; /* (name, whether in the kernel) */
    struct string_table names;
    u32_vector frame_of_function; /* by the cursor's ids: free it before adding from another cursor */
};

#define CALL_TREE ((struct call_tree){.frames = KEY_TABLE(1)})

void call_tree_free(struct call_tree *tree);

/* Adds the stack of the sample last read, and returns its leaf. This is the pass's one step function. */
uint32_t call_tree_add(struct call_tree *tree, struct cursor *cursor);

/* For each node, its place in a depth-first walk that takes children in order of name. The root's is 0. */
void call_tree_order(const struct call_tree *tree, u32_vector *ret);

static inline uint32_t call_tree_parent(const struct call_tree *tree, uint32_t node)
{
    return trie_node(&tree->nodes, node).parent;
}

static inline uint32_t call_tree_frame(const struct call_tree *tree, uint32_t node)
{
    return trie_node(&tree->nodes, node).label;
}

static inline const char *call_tree_frame_name(const struct call_tree *tree, uint32_t frame)
{
    return string_table_text(&tree->names, pair_first(&tree->frames, frame));
}

static inline bool call_tree_frame_in_kernel(const struct call_tree *tree, uint32_t frame)
{
    return pair_second(&tree->frames, frame);
}
