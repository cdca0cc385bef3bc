#include "query/explain/renames.h"

#include <math.h>

#include "base/text.h"

/* What is left on the other side: a few processes may run the old code a little longer. */
#define REMNANT 0.1
#define LEAST_SHARE 0.005
#define LEAST_SIGNIFICANCE 3
#define MOST_FUNCTIONS 2000

/* By how much the costs of a pair may differ: anywhere, and under the same caller. */
#define ALIKE 1.25
#define COSTLIER 4.0

/* A function that only one side has, so it may have been renamed. */
struct candidate {
    uint32_t name, node, depth;
    double cost;
    bool is_paired;
};

typedef VECTOR(struct candidate) candidate_vector;

static double scaled(const struct contrast *contrast, const struct sides *sides, enum side side)
{
    return sides->cost[side].weight * (side == SIDE_BASE ? contrast->scale : 1);
}

static bool is_only_on(const struct contrast *contrast, const struct sides *sides, enum side side)
{
    return scaled(contrast, sides, side == SIDE_BASE ? SIDE_CURRENT : SIDE_BASE) <
           REMNANT * scaled(contrast, sides, side);
}

/* The outermost function on the path to the culprit that is new, or 0. */
static uint32_t find_new_node(const struct contrast *contrast, const struct culprit *culprit)
{
    uint32_t found = 0;

    for (uint32_t node = culprit->node ?: culprit->named; node > 0; node = contrast_parent(contrast, node))
        if (is_only_on(contrast, &contrast->functions.items[contrast_name(contrast, node)].total,
                       SIDE_CURRENT))
            found = node;
    return found;
}

bool renames_may_explain(const struct contrast *contrast, const struct culprit *culprit)
{
    return find_new_node(contrast, culprit) > 0;
}

static int compare_depths(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;

    return COMPARE(a->depth, b->depth) ?: COMPARE(b->cost, a->cost) ?: COMPARE(a->name, b->name);
}

/* Whether it came or went with the rise, rather than at some other time of that side. */
static bool is_timely(const struct contrast *contrast, const struct contrast_function *function,
                      enum side side)
{
    const struct history *history = contrast->watch->history;
    const struct cost *cost = &function->total.cost[side];
    int64_t own = history_time_of_tick(history, function->seen.of[side]);
    int64_t any = history_time_of_tick(history, contrast->nodes.items[0].seen.of[side]);
    double samples = cost->weight * cost->weight / cost->variance;

    return history_seconds_in(history, (struct span){MIN(own, any), MAX(own, any)}) <=
           history->seconds / 50 + 15 * contrast->seconds[side] / samples;
}

static void list_candidates(const struct contrast *contrast, enum side side, candidate_vector *ret)
{
    double least = LEAST_SHARE * scaled(contrast, &contrast->nodes.items[0].total, side);

    for (uint32_t name = 1; name < contrast->functions.count && ret->count < MOST_FUNCTIONS; name++) {
        const struct contrast_function *function = &contrast->functions.items[name];
        struct candidate made = {name, function->heaviest[side],
                                 .cost = scaled(contrast, &function->total, side)};

        if (made.cost < least || !is_only_on(contrast, &function->total, side) ||
            fabs(contrast_significance(contrast, &function->total)) < LEAST_SIGNIFICANCE ||
            !is_timely(contrast, function, side))
            continue;
        for (uint32_t node = made.node; node > 0; node = contrast_parent(contrast, node))
            made.depth++;
        vector_push(ret, made);
    }
    vector_sort(ret, compare_depths);
}

static uint32_t caller_of(const struct contrast *contrast, const struct candidate *function)
{
    uint32_t name = contrast_name(contrast, contrast_parent(contrast, function->node));

    return contrast->names->all.items[name].successor ?: name;
}

/* How much of the shorter name is a beginning or an end of the other, from 0 to 1. */
static double likeness(const char *a, const char *b)
{
    size_t length_a = strlen(a), length_b = strlen(b), shorter = MIN(length_a, length_b), start = 0, end = 0;

    while (start < shorter && a[start] == b[start])
        start++;
    while (start + end < shorter && a[length_a - 1 - end] == b[length_b - 1 - end])
        end++;
    return (double)(start + end) / (double)MAX(shorter, 1);
}

/* Two functions of one build are two functions, however alike their costs. */
static bool could_be_one(struct names *names, uint32_t old_name, uint32_t new_name)
{
    const struct function *old = names->all.items[old_name].function,
                          *newer = names->all.items[new_name].function;
    enum role role = names_role(names, old_name);

    return old->kind == newer->kind && role == names_role(names, new_name) &&
           (role != ROLE_SYSTEM || text_equal(old->binary->name, newer->binary->name)) &&
           (code_kind_is_of_runtime(old->kind) || !*old->binary->build_id ||
            !text_equal(old->binary->build_id, newer->binary->build_id));
}

/* Lower is better; infinite if they are no pair. */
static double misfit(const struct contrast *contrast, const struct candidate *old,
                     const struct candidate *newer)
{
    double change = log(newer->cost / old->cost);
    bool has_same_caller = caller_of(contrast, old) == caller_of(contrast, newer);
    const struct name *names = contrast->names->all.items;

    if (old->is_paired || newer->is_paired || !could_be_one(contrast->names, old->name, newer->name) ||
        change < -log(ALIKE) || change > log(has_same_caller ? COSTLIER : ALIKE))
        return INFINITY;
    return fabs(change) + (has_same_caller ? 0 : 0.2) + (old->depth == newer->depth ? 0 : 0.1) -
           0.3 * likeness(names[old->name].text, names[newer->name].text);
}

static struct candidate *best_match(const struct contrast *contrast, const struct candidate *function,
                                    candidate_vector *others, bool is_old)
{
    struct candidate *best = NULL;
    double least = INFINITY;

    VECTOR_FOREACH(other, others) {
        double value = is_old ? misfit(contrast, function, other) : misfit(contrast, other, function);

        if (value < least) {
            least = value;
            best = other;
        }
    }
    return best;
}

bool renames_apply(const struct contrast *contrast, int64_t time, struct findings *findings)
{
    const struct name *names = contrast->names->all.items;
    candidate_vector gone = {0}, come = {0};
    bool has_any = false;

    list_candidates(contrast, SIDE_BASE, &gone);
    list_candidates(contrast, SIDE_CURRENT, &come);
    for (int pass = 0; pass < 3; pass++) /* those that are each other's best match go first */
        VECTOR_FOREACH(old, &gone) {
            struct candidate *newer = best_match(contrast, old, &come, true);

            if (!newer || best_match(contrast, newer, &gone, false) != old)
                continue;
            old->is_paired = newer->is_paired = has_any = true;
            names_rename(contrast->names, old->name, newer->name, time);
            vector_push(&findings->moves, (struct move){time, contrast->threads[SIDE_CURRENT],
                                                        names[old->name].text, names[newer->name].text});
        }
    vector_free(&gone);
    vector_free(&come);
    return has_any;
}

bool renames_end_start_up(const struct contrast *contrast)
{
    double gone = 0;

    if (contrast->seconds[SIDE_BASE] > contrast->watch->history->seconds / 5)
        return false;
    VECTOR_FOREACH(function, &contrast->functions)
        gone += is_only_on(contrast, &function->total, SIDE_BASE) ? function->self.cost[SIDE_BASE].weight : 0;
    return gone > 0.4 * contrast->nodes.items[0].total.cost[SIDE_BASE].weight;
}

bool renames_are_crossed(const struct contrast *contrast, const struct culprit *culprit)
{
    return contrast->names->all.items[contrast_name(contrast, culprit->named)].is_renamed &&
           contrast_excess(contrast, &contrast->nodes.items[0].total) <
               0.5 * contrast_excess(contrast, culprit->sides);
}

bool renames_is_rearranged(const struct contrast *contrast, const struct culprit *culprit)
{
    uint32_t node = find_new_node(contrast, culprit);
    const struct sides *caller = &contrast->nodes.items[contrast_parent(contrast, node)].total;
    double excess = contrast_excess(contrast, &contrast->nodes.items[node].total), given_up = 0;

    /* Only what the caller did itself, or in functions that are gone, can have moved. The others have their
     * own ups and downs. */
    given_up -= contrast_excess(contrast, &contrast->nodes.items[contrast_parent(contrast, node)].self);
    for (uint32_t child = contrast->nodes.items[contrast_parent(contrast, node)].first_child; child;
         child = contrast->nodes.items[child].next_sibling) {
        const struct sides *sibling = &contrast->nodes.items[child].total;

        if (is_only_on(contrast, sibling, SIDE_BASE) ||
            (child != node && contrast->names->all.items[contrast_name(contrast, child)].is_renamed))
            given_up -= contrast_excess(contrast, sibling);
    }
    return given_up >= 0.7 * excess && contrast_excess(contrast, caller) < 0.5 * excess;
}
