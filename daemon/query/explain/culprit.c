#include "query/explain/culprit.h"

#include <math.h>

/* A caller holds little else if its likelihood ratio is at least this much of the best. */
#define AS_GOOD 0.96

/* A node with so much of its workload is like main, whatever its name. */
#define TRUNK_SHARE 0.95

static double risen_excess(const struct contrast *contrast, const struct sides *sides)
{
    return sides->risen[SIDE_CURRENT] - contrast->scale * sides->risen[SIDE_BASE];
}

static double share_of(const struct contrast *contrast, const struct sides *sides, enum side side)
{
    double whole = contrast->nodes.items[0].total.cost[side].weight;

    return whole > 0 ? sides->cost[side].weight / whole : 0;
}

static const struct sides *total_of(const struct contrast *contrast, uint32_t node)
{
    return &contrast->nodes.items[node].total;
}

static const struct sides *total_of_function(const struct contrast *contrast, uint32_t node)
{
    return &contrast->functions.items[contrast_name(contrast, node)].total;
}

static enum role role_of(const struct contrast *contrast, uint32_t node)
{
    return names_role(contrast->names, contrast_name(contrast, node));
}

struct choosing {
    const struct contrast *contrast;
    double least_excess, best;
    struct culprit culprit;
};

/* Of equal ones the first stays. */
static void consider(struct choosing *choosing, struct culprit culprit)
{
    if (risen_excess(choosing->contrast, culprit.sides) < choosing->least_excess)
        return;

    double significance = contrast_significance(choosing->contrast, culprit.sides);
    if (significance > choosing->best * (1 + 1e-6)) {
        choosing->best = significance;
        choosing->culprit = culprit;
    }
}

static const struct sides *sides_at(const struct contrast *contrast, uint32_t node, bool is_self)
{
    return is_self ? &contrast->nodes.items[node].self : total_of(contrast, node);
}

static uint32_t worst_node_of(const struct contrast *contrast, const struct culprit *culprit)
{
    double most = -INFINITY;
    uint32_t worst = 0;

    for (uint32_t node = 1; node < contrast->nodes.count; node++)
        if (contrast_name(contrast, node) == culprit->name &&
            contrast_excess(contrast, sides_at(contrast, node, culprit->is_self)) > most) {
            most = contrast_excess(contrast, sides_at(contrast, node, culprit->is_self));
            worst = node;
        }
    return worst;
}

/* Whether all holds more than some does, by a part of that, and the rest did not rise with it. */
static bool holds_more(const struct contrast *contrast, const struct sides *all, const struct sides *some,
                       double part)
{
    struct sides rest = {0};

    for (enum side side = 0; side < SIDE_COUNT; side++) {
        rest.cost[side].weight = fmax(all->cost[side].weight - some->cost[side].weight, 0);
        rest.cost[side].variance = fmax(all->cost[side].variance - some->cost[side].variance, 0);
    }

    double base = rest.cost[SIDE_BASE].weight, own_base = some->cost[SIDE_BASE].weight;
    bool rose_too =
        contrast_significance(contrast, &rest) >= 2.5 &&
        contrast_excess(contrast, &rest) * own_base >= 0.3 * contrast_excess(contrast, some) * base &&
        own_base > 0;
    return base > part * own_base && base > 0.001 * total_of(contrast, 0)->cost[SIDE_BASE].weight &&
           !rose_too;
}

static bool is_shared(const struct contrast *contrast, uint32_t node)
{
    return holds_more(contrast, total_of_function(contrast, node), total_of(contrast, node), 0.25);
}

static bool is_trunk(const struct contrast *contrast, uint32_t node)
{
    return role_of(contrast, node) == ROLE_ENTRY ||
           share_of(contrast, total_of(contrast, node), SIDE_BASE) >= TRUNK_SHARE;
}

/* The nearest caller that is the program's own, or 0. */
static uint32_t own_caller(const struct contrast *contrast, uint32_t node)
{
    do
        node = contrast_parent(contrast, node);
    while (node > 0 && role_of(contrast, node) == ROLE_SYSTEM);
    return node;
}

static uint32_t leave_shared_code(const struct contrast *contrast, uint32_t node)
{
    for (uint32_t caller; (role_of(contrast, node) == ROLE_SYSTEM || is_shared(contrast, node)) &&
                          (caller = own_caller(contrast, node)) > 0 &&
                          role_of(contrast, caller) != ROLE_ENTRY;)
        node = caller;
    return node;
}

static uint32_t go_outwards(const struct contrast *contrast, uint32_t node, double best)
{
    for (uint32_t caller; (caller = own_caller(contrast, node)) > 0 && !is_trunk(contrast, caller);
         node = caller)
        if (fmax(contrast_significance(contrast, total_of(contrast, caller)),
                 contrast_significance(contrast, total_of_function(contrast, caller))) <
                sqrt(AS_GOOD) * best ||
            holds_more(contrast, total_of(contrast, caller), total_of(contrast, node), 0.05))
            break;
    return node;
}

bool culprit_find(const struct contrast *contrast, struct culprit *ret)
{
    struct choosing choosing = {contrast, risen_excess(contrast, total_of(contrast, 0)) / 2, .best = 0};

    if (choosing.least_excess <= 0)
        return false;
    for (uint32_t node = (uint32_t)contrast->nodes.count; node-- > 0;) {
        consider(&choosing, (struct culprit){.node = node, .sides = total_of(contrast, node)});
        consider(&choosing,
                 (struct culprit){.node = node, .is_self = true, .sides = sides_at(contrast, node, true)});
    }
    for (uint32_t name = 1; name < contrast->functions.count; name++) {
        const struct contrast_function *function = &contrast->functions.items[name];

        consider(&choosing, (struct culprit){.name = name, .sides = &function->total});
        consider(&choosing, (struct culprit){.name = name, .is_self = true, .sides = &function->self});
    }
    *ret = choosing.culprit;
    if (!ret->sides)
        return false;

    double excess = contrast_excess(contrast, ret->sides);
    uint32_t node = ret->name ? worst_node_of(contrast, ret) : ret->node;
    if (node == 0)
        return true;
    if (contrast_excess(contrast, sides_at(contrast, node, ret->is_self)) >= 0.85 * excess)
        node = leave_shared_code(contrast, node);
    ret->named = go_outwards(contrast, node, choosing.best);
    ret->has_other_callers =
        contrast_excess(contrast, total_of(contrast, ret->named)) < 0.7 * excess && ret->name &&
        contrast_excess(contrast, total_of_function(contrast, ret->named)) >= 0.7 * excess;
    return true;
}

/* 0 unless one has at least this much. */
static uint32_t worst_child(const struct contrast *contrast, uint32_t node, double least)
{
    uint32_t worst = 0;

    for (uint32_t child = contrast->nodes.items[node].first_child; child;
         child = contrast->nodes.items[child].next_sibling)
        if (contrast_excess(contrast, total_of(contrast, child)) > least) {
            least = contrast_excess(contrast, total_of(contrast, child));
            worst = child;
        }
    return worst;
}

struct culprit culprit_of_new_workload(const struct contrast *contrast)
{
    double least = contrast_excess(contrast, total_of(contrast, 0)) / 2;
    struct culprit culprit = {.sides = total_of(contrast, 0)};
    uint32_t last = 0;

    /* A runtime's start-up code may come before main, and look like the program's own. */
    for (uint32_t node = 0; (node = worst_child(contrast, node, least)) > 0; last = node) {
        if (role_of(contrast, node) == ROLE_ENTRY)
            culprit.named = 0;
        else if (role_of(contrast, node) == ROLE_APP && culprit.named == 0)
            culprit.named = node;
    }
    if (culprit.named == 0 && last > 0 &&
        (role_of(contrast, last) != ROLE_ENTRY ||
         contrast_excess(contrast, sides_at(contrast, last, true)) > least))
        culprit.named = last;
    return culprit;
}

/* Whether most of the workload's rise is beyond the factor that its other stacks grew by. */
static bool outgrows_rest(const struct contrast *contrast, const struct sides *sides)
{
    const struct cost *all = total_of(contrast, 0)->cost, *own = sides->cost;
    double factor = (all[SIDE_CURRENT].weight - own[SIDE_CURRENT].weight) /
                    (all[SIDE_BASE].weight - own[SIDE_BASE].weight);

    return own[SIDE_CURRENT].weight - factor * own[SIDE_BASE].weight >=
           0.6 * contrast_excess(contrast, total_of(contrast, 0));
}

bool culprit_is_everything(const struct contrast *contrast, const struct culprit *culprit)
{
    return share_of(contrast, culprit->sides, SIDE_BASE) >= TRUNK_SHARE ||
           total_of(contrast, 0)->cost[SIDE_BASE].weight <= 0;
}

bool culprit_looks_like_load(const struct contrast *contrast, const struct culprit *culprit)
{
    double share = share_of(contrast, culprit->sides, SIDE_BASE),
           base = culprit->sides->cost[SIDE_BASE].weight;

    if (culprit_is_everything(contrast, culprit))
        return true;
    if (contrast->part.name == 0 && !contrast->part.is_innermost && !outgrows_rest(contrast, culprit->sides))
        return true;
    if (share < 0.5 || culprit->is_self ||
        contrast_excess(contrast, culprit->sides) < LEAST_WHOLE_RISE * contrast->scale * base)
        return false;
    VECTOR_FOREACH(node, &contrast->nodes)
        if (node->self.cost[SIDE_BASE].weight > 0.7 * base)
            return false;
    return true;
}

void culprit_describe(const struct contrast *contrast, const struct culprit *culprit, struct episode *episode)
{
    double least = 0.6 * contrast_excess(contrast, total_of(contrast, culprit->named));
    int64_t time = episode->span.since + span_length(episode->span) / 2;
    uint32_t last = culprit->named;

    if (last == 0)
        return;
    for (uint32_t child; (child = worst_child(contrast, last, fmax(least, 0))) > 0;)
        last = child;
    episode_trace(&contrast->tree, culprit->named, contrast->names, time, &episode->path);
    episode_trace(&contrast->tree, last, contrast->names, time, &episode->below);
    vector_splice(&episode->below, 0, episode->path.count, NULL, 0);
    episode->has_other_callers = culprit->has_other_callers;

    /* Every wait ends in the scheduler. */
    while (contrast->watch->history->has_waits && episode->below.count > 0 &&
           episode->below.items[episode->below.count - 1].role != ROLE_APP)
        episode->below.count--;
}

void culprit_explain_away(const struct contrast *contrast, const struct culprit *culprit, uint64_t since,
                          uint64_t until)
{
    AUTO_FREE bool *is_member = xcalloc(contrast->nodes.count, sizeof(bool));
    const struct cost *costs = culprit->sides->cost;
    float factor = (float)fmin(contrast->scale * costs[SIDE_BASE].weight / costs[SIDE_CURRENT].weight, 1);

    is_member[0] = culprit->name == 0 && culprit->node == 0;
    for (uint32_t node = 1; node < contrast->nodes.count; node++)
        is_member[node] = node == culprit->node || contrast_name(contrast, node) == culprit->name ||
                          (!culprit->is_self && is_member[contrast_parent(contrast, node)]);
    WORKLOAD_FOREACH(hit, contrast->workload, contrast->reach)
        if (hit->tick >= since && hit->tick < until && is_member[contrast_node_of(contrast, hit)]) {
            hit->weight *= factor;
            hit->variance *= factor;
        }
}
