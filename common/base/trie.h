/* A tree that numbers each distinct (parent, label) 1, 2, 3... in order of appearance; 0 is the root. A
 * zeroed tree is empty.
 *
 * A new stack mostly adds a chain of nodes, each the child of the one before. Those are found by their
 * position, and only the others are hashed, which saves most of the memory and cache misses of an index. */
#pragma once

#include "base/hash.h"
#include "base/id_index.h"
#include "base/vector.h"

struct trie_node {
    uint32_t parent, label;
};

struct trie {
    VECTOR(struct trie_node) nodes; /* by number - 1 */
    struct id_index branches;       /* the nodes that do not follow their parent */
};

static inline void trie_free(struct trie *trie)
{
    vector_free(&trie->nodes);
    id_index_free(&trie->branches);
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

/* Adds the child if it is new. */
static inline uint32_t trie_child(struct trie *trie, uint32_t parent, uint32_t label)
{
    if (parent < trie_count(trie)) {
        uint32_t hash = hash_pair(parent, label), position = hash;

        for (uint32_t node = parent + 1; node; node = id_index_next(&trie->branches, hash, &position))
            if (trie_node_is(trie, node, parent, label))
                return node;
        id_index_add(&trie->branches, hash, trie_count(trie) + 1);
    }
    vector_push(&trie->nodes, (struct trie_node){parent, label});
    return trie_count(trie);
}
