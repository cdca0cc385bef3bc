/* The shape and the costs of a flame graph, without its names. */
#pragma once

#include "base/trie.h"
#include "query/analyze/side.h"

/* A zeroed one has only the root, which is node 0. */
struct flame_boxes {
    struct trie nodes;           /* labelled with places */
    u64_vector self[SIDE_COUNT]; /* by node; see flame_boxes_self() */
};

static inline uint64_t flame_boxes_self(const struct flame_boxes *boxes, enum side side, uint32_t node)
{
    return node < boxes->self[side].count ? boxes->self[side].items[node] : 0;
}

/* For each node, the cost of both sides with that of all its descendants. */
void flame_boxes_sum(const struct flame_boxes *boxes, u64_vector *ret);

/* Keeps at most this many nodes: those with the highest total for their depth, so that one program's very
 * deep stacks give way before the rare ones of others. The rest's cost goes to a child of each of their
 * callers, labelled with the place omitted, so the totals of those that are kept stay as they were. */
void flame_boxes_prune(struct flame_boxes *boxes, size_t most_nodes, uint32_t omitted);
void flame_boxes_free(struct flame_boxes *boxes);
