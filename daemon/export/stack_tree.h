/* A tree of stacks by location, for formats that keep addresses and lines. Equal stacks are one node
 * whatever their segment. Nodes count from 1 in order of appearance, callers first; 0 is the root.
 * A zeroed tree is empty. */
#pragma once

#include "base/trie.h"
#include "query/cursor.h"

struct stack_tree {
    struct trie nodes;                         /* labelled with location ids */
    VECTOR(const struct location *) locations; /* by id; NULL for those not in the tree */
};

void stack_tree_free(struct stack_tree *tree);

/* Adds the stack of the sample last read, and returns its leaf. This is the pass's one step function. */
uint32_t stack_tree_add(struct stack_tree *tree, struct cursor *cursor);

/* Takes how many things each node has, and replaces that with where they begin in a list that has each
 * subtree's together. */
void stack_tree_lay_out(const struct stack_tree *tree, uint32_t *counts);

/* Replaces each location id with numbers[id]. After that the tree's own locations cannot be looked up. */
void stack_tree_renumber(struct stack_tree *tree, const uint32_t *numbers);

/* Replaces path with the location ids from a node up to the root. */
void stack_tree_path(const struct stack_tree *tree, uint32_t node, u32_vector *path);

static inline uint32_t stack_tree_parent(const struct stack_tree *tree, uint32_t node)
{
    return trie_node(&tree->nodes, node).parent;
}

static inline uint32_t stack_tree_location_id(const struct stack_tree *tree, uint32_t node)
{
    return trie_node(&tree->nodes, node).label;
}

static inline const struct location *stack_tree_location(const struct stack_tree *tree, uint32_t node)
{
    return tree->locations.items[stack_tree_location_id(tree, node)];
}
