/* One workload's call tree during a rise, against that during its base. */
#pragma once

#include "query/analyze/side.h"
#include "query/explain/rise.h"
#include "query/explain/watch.h"

/* What some stacks cost on each side. */
struct sides {
    struct cost cost[SIDE_COUNT];
    double risen[SIDE_COUNT]; /* the weight of those of them that are in the part that rose */
};

/* The ticks of the last hit of the base, and of the first hit of the rise; 0 if there is none. */
struct ticks {
    uint32_t of[SIDE_COUNT];
};

struct contrast_node {
    struct sides total, self;
    bool is_in_part;
    bool is_outermost; /* no caller has its name */
    uint32_t first_child, next_sibling;
    struct ticks seen;
};

struct contrast_function {
    struct sides total, self;
    double innermost[SIDE_COUNT];  /* outside the part, if it is watched */
    uint32_t heaviest[SIDE_COUNT]; /* a node */
    struct ticks seen;
};

struct contrast {
    const struct watch *watch;
    struct names *names;
    const struct workload *workload;
    struct part part;

    struct trie tree;                           /* labelled with names */
    VECTOR(struct contrast_node) nodes;         /* 0 is the root */
    VECTOR(struct contrast_function) functions; /* by name */
    struct bins reach;                          /* from the base to just past the rise */
    u32_vector node_of_hit;                     /* of those bins */

    double seconds[SIDE_COUNT];
    struct cost sampling[SIDE_COUNT]; /* as the wholes of a struct cost_pair */

    /* The busiest of each side, or NULL. During the rise only its stacks within the part count. */
    const struct stored_thread *threads[SIDE_COUNT];

    /* What the base is multiplied by, for the time and the load. It starts as the ratio of the times. */
    double scale;
};

/* Leaves out the bins that are set in hidden. Free ret afterwards. */
void contrast_create(const struct watch *watch, struct names *names, const struct workload *workload,
                     struct part part, const struct rise *rise, const bool *hidden, struct contrast *ret);
void contrast_free(struct contrast *contrast);

/* The factor that most stacks outside the part changed by; or, if the fall of one function says more than the
 * rise of the part does, that of all the others. */
double contrast_common_factor(const struct contrast *contrast);

static inline double contrast_excess(const struct contrast *contrast, const struct sides *sides)
{
    return sides->cost[SIDE_CURRENT].weight - contrast->scale * sides->cost[SIDE_BASE].weight;
}

/* How many standard deviations of sampling that is. */
double contrast_significance(const struct contrast *contrast, const struct sides *sides);

static inline uint32_t contrast_name(const struct contrast *contrast, uint32_t node)
{
    return node > 0 ? trie_node(&contrast->tree, node).label : 0;
}

static inline uint32_t contrast_parent(const struct contrast *contrast, uint32_t node)
{
    return node > 0 ? trie_node(&contrast->tree, node).parent : 0;
}

/* The node of a hit, which must be in the bins of reach. */
static inline uint32_t contrast_node_of(const struct contrast *contrast, const struct hit *hit)
{
    const struct workload *workload = contrast->workload;

    return contrast->node_of_hit
        .items[hit - workload->hits.items - workload->first_hit.items[contrast->reach.first]];
}
