#include "export/flamegraph/flame_boxes.h"

/* The upper bits of a positive float are in the order of its value. These tell values 0.1% apart. */
#define RANK_SHIFT 13

void flame_boxes_free(struct flame_boxes *boxes)
{
    trie_free(&boxes->nodes);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        vector_free(&boxes->self[side]);
}

void flame_boxes_sum(const struct flame_boxes *boxes, u64_vector *ret)
{
    vector_at(ret, trie_count(&boxes->nodes));
    for (uint32_t node = trie_count(&boxes->nodes); node > 0; node--) {
        for (enum side side = 0; side < SIDE_COUNT; side++)
            ret->items[node] += flame_boxes_self(boxes, side, node);
        ret->items[trie_node(&boxes->nodes, node).parent] += ret->items[node];
    }
}

/* No node ranks above its parent, and those without cost rank 0. */
static void rank_nodes(const struct flame_boxes *boxes, u32_vector *ret)
{
    CLEANUP(u64_vector_free) u64_vector totals = {0};
    CLEANUP(u32_vector_free) u32_vector depths = {0};
    uint32_t count = trie_count(&boxes->nodes);

    flame_boxes_sum(boxes, &totals);
    vector_at(&depths, count);
    vector_at(ret, count);
    for (uint32_t node = 1; node <= count; node++) {
        depths.items[node] = depths.items[trie_node(&boxes->nodes, node).parent] + 1;

        float worth = (float)totals.items[node] / (float)depths.items[node];
        memcpy(&ret->items[node], &worth, sizeof(worth));
        ret->items[node] >>= RANK_SHIFT;
    }
}

/* The highest rank that must go. */
static uint32_t find_threshold(const u32_vector *ranks, size_t most_nodes)
{
    CLEANUP(u32_vector_free) u32_vector counts = {0};
    size_t kept = 0;

    VECTOR_FOREACH(rank, ranks)
        ++*vector_at(&counts, *rank);
    for (size_t rank = counts.count; rank-- > 0;) {
        kept += counts.items[rank];
        if (kept > most_nodes)
            return (uint32_t)rank;
    }
    return 0;
}

void flame_boxes_prune(struct flame_boxes *boxes, size_t most_nodes, uint32_t omitted)
{
    CLEANUP(u32_vector_free) u32_vector ranks = {0}, renumbered = {0};
    struct flame_boxes kept = {.nodes.has_windows = boxes->nodes.has_windows};

    rank_nodes(boxes, &ranks);
    vector_push(&renumbered, 0);

    uint32_t threshold = find_threshold(&ranks, most_nodes);
    for (uint32_t old = 1; old <= trie_count(&boxes->nodes); old++) {
        struct trie_node link = trie_node(&boxes->nodes, old);
        uint32_t node = renumbered.items[link.parent];

        if (ranks.items[old] > threshold)
            node = trie_child(&kept.nodes, node, link.label);
        else if (link.parent == 0 || ranks.items[link.parent] > threshold)
            node = trie_child(&kept.nodes, node, omitted);
        vector_push(&renumbered, node);
        for (enum side side = 0; side < SIDE_COUNT; side++)
            if (flame_boxes_self(boxes, side, old) > 0)
                *vector_at(&kept.self[side], node) += flame_boxes_self(boxes, side, old);
    }
    flame_boxes_free(boxes);
    *boxes = kept;
}
