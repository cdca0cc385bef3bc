/* A tree that numbers each distinct (parent, label) 1, 2, 3... in order of appearance; 0 is the root.
 *
 * A new stack mostly adds a chain of nodes, each the child of the one before. Those are found by their
 * position, and only the others are hashed, which saves most of the memory and cache misses of an index. */
#pragma once

#include "base/intern.h"

struct trie_node {
    uint32_t parent, label;
};

struct trie {
    VECTOR(struct trie_node) nodes; /* by number - 1 */
    struct key_table branches;      /* (parent, label) of the nodes that do not follow their parent */
    u32_vector node_of_branch;
};

#define TRIE ((struct trie){.branches = KEY_TABLE(1)})

static inline void trie_free(struct trie *trie)
{
    vector_free(&trie->nodes);
    key_table_free(&trie->branches);
    vector_free(&trie->node_of_branch);
}

static inline uint32_t trie_count(const struct trie *trie)
{
    return (uint32_t)trie->nodes.count;
}

static inline struct trie_node trie_node(const struct trie *trie, uint32_t node)
{
    return trie->nodes.items[node - 1];
}

/* Adds the child if it is new. */
static inline uint32_t trie_child(struct trie *trie, uint32_t parent, uint32_t label)
{
    if (parent < trie_count(trie)) {
        struct trie_node next = trie_node(trie, parent + 1);

        if (next.parent == parent && next.label == label)
            return parent + 1;

        uint32_t *node = vector_at(&trie->node_of_branch, pair_intern(&trie->branches, parent, label, NULL));
        if (*node)
            return *node;
        *node = trie_count(trie) + 1;
    }
    vector_push(&trie->nodes, (struct trie_node){parent, label});
    return trie_count(trie);
}
