#include "base/trie.h"

uint32_t trie_add_branch(struct trie *trie, uint32_t parent, uint32_t label)
{
    uint32_t node = trie_count(trie) + 1;

    if (trie->has_windows && parent < TRIE_WINDOW_NODES && label < TRIE_WINDOW_LABELS) {
        struct id_slot *slots = vector_at(&trie->windows, parent / TRIE_WINDOW)->slots;
        uint32_t key = label * TRIE_WINDOW + parent % TRIE_WINDOW;

        for (struct id_slot *slot = slots; slot < slots + TRIE_WINDOW; slot++) {
            if (slot->id == 0)
                *slot = (struct id_slot){key, node};
            if (slot->hash == key)
                return slot->id;
        }
    }

    uint32_t hash = hash_pair(parent, label), position = hash;
    for (uint32_t known; (known = id_index_next(&trie->branches, hash, &position));)
        if (trie_node_is(trie, known, parent, label))
            return known;
    id_index_add(&trie->branches, hash, node);
    return node;
}

/* A counting sort, since there are far fewer labels than nodes. */
static void sort_nodes(const struct trie_node *nodes, uint32_t count, const u32_vector *labels,
                       u32_vector *ret)
{
    CLEANUP(u32_vector_free) u32_vector next_place = {0};
    uint32_t place = 0;

    for (uint32_t i = 0; i < count; i++)
        ++*vector_at(&next_place, nodes[i].label);
    for (size_t i = 0; i < (labels ?: &next_place)->count; i++) {
        uint32_t *next = vector_at(&next_place, labels ? labels->items[i] : i), size = *next;

        *next = place;
        place += size;
    }
    vector_at(ret, count);
    for (uint32_t i = 0; i < count; i++)
        ret->items[next_place.items[nodes[i].label]++] = i + 1;
}

void trie_order(const struct trie_node *nodes, uint32_t count, const u32_vector *labels, u32_vector *ret)
{
    CLEANUP(u32_vector_free) u32_vector sorted = {0}, placed = {0};

    /* ret holds each node's number of descendants, then its distance from its parent, and then its place. */
    vector_at(ret, count);
    for (uint32_t node = count; node > 0; node--)
        ret->items[nodes[node - 1].parent] += ret->items[node] + 1;
    ret->items[0] = 0;

    sort_nodes(nodes, count, labels, &sorted);
    vector_at(&placed, count);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t node = sorted.items[i], *siblings = &placed.items[nodes[node - 1].parent];
        uint32_t size = ret->items[node] + 1;

        ret->items[node] = *siblings + 1;
        *siblings += size;
    }
    for (uint32_t node = 1; node <= count; node++)
        ret->items[node] += ret->items[nodes[node - 1].parent];
}
