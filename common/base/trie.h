/* A tree that numbers each distinct (parent, label) 1, 2, 3... in order of appearance; 0 is the root. A
 * zeroed tree is empty.
 *
 * A new stack mostly adds a chain of nodes, each the child of the one before. Those are found by their
 * position, and only the others are hashed, which saves most of the memory and cache misses of an index.
 *
 * A large tree is beyond the CPU's caches, and then each hashed node is a miss. With windows, the branches of
 * neighbouring nodes lie together instead, as far as they fit. That takes 8 more bytes a node, and is several
 * times faster if stacks come in the order of trie_order(). */
#pragma once

#include "base/hash.h"
#include "base/id_index.h"
#include "base/vector.h"

struct trie_node {
    uint32_t parent, label;
};

#define TRIE_WINDOW 8               /* nodes, and slots for their branches: one line of the cache */
#define TRIE_WINDOW_NODES (2 * MIB) /* later ones have none, to bound the memory */
#define TRIE_WINDOW_LABELS (UINT32_MAX / TRIE_WINDOW)

struct trie_window {
    struct id_slot slots[TRIE_WINDOW];
};

struct trie {
    bool has_windows;
    VECTOR(struct trie_node) nodes; /* by number - 1 */
    VECTOR(struct trie_window) windows;
    struct id_index branches; /* the nodes that neither follow their parent nor are in its window */
};

/* After this no child can be looked up. */
static inline void trie_finish(struct trie *trie)
{
    vector_free(&trie->windows);
    id_index_free(&trie->branches);
}

static inline void trie_free(struct trie *trie)
{
    vector_free(&trie->nodes);
    trie_finish(trie);
}

static inline uint32_t trie_count(const struct trie *trie)
{
    return (uint32_t)trie->nodes.count;
}

static inline struct trie_node trie_node(const struct trie *trie, uint32_t node)
{
    return trie->nodes.items[node - 1];
}

static inline bool trie_node_is(const struct trie *trie, uint32_t node, uint32_t parent, uint32_t label)
{
    return trie_node(trie, node).parent == parent && trie_node(trie, node).label == label;
}

/* Only for trie_child(). A new branch gets the next number. */
uint32_t trie_add_branch(struct trie *trie, uint32_t parent, uint32_t label);

/* Adds the child if it is new. */
static inline uint32_t trie_child(struct trie *trie, uint32_t parent, uint32_t label)
{
    uint32_t node = parent >= trie_count(trie) || trie_node_is(trie, parent + 1, parent, label)
                        ? parent + 1
                        : trie_add_branch(trie, parent, label);

    if (node > trie_count(trie))
        vector_push(&trie->nodes, (struct trie_node){parent, label});
    return node;
}

/* For each node of a tree, its place in a depth-first walk; the root's is 0. The walk takes children in the
 * order of labels, which lists each label once; or with NULL, by their labels' values. nodes begins with
 * node 1. */
#define TRIE_ORDER_BYTES (3 * sizeof(uint32_t)) /* that it takes for each node */
void trie_order(const struct trie_node *nodes, uint32_t count, const u32_vector *labels, u32_vector *ret);
