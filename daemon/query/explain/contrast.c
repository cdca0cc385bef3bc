#include "query/explain/contrast.h"

#include <math.h>

#include "query/analyze/significance.h"

#define NO_SIDE SIDE_COUNT

void contrast_free(struct contrast *contrast)
{
    trie_free(&contrast->tree);
    vector_free(&contrast->nodes);
    vector_free(&contrast->functions);
    vector_free(&contrast->node_of_hit);
}

static uint32_t add_frame(void *context, uint32_t caller, uint32_t function)
{
    struct contrast *contrast = context;
    uint32_t name = names_find(contrast->names, function), node = trie_child(&contrast->tree, caller, name);

    if (node == contrast->nodes.count) {
        struct contrast_node *parent = &contrast->nodes.items[caller];
        bool leaves_part = contrast->part.is_innermost && watch_has(contrast->watch, name);
        struct contrast_node made = {.is_in_part =
                                         name == contrast->part.name || (parent->is_in_part && !leaves_part),
                                     .next_sibling = parent->first_child};

        parent->first_child = node;
        vector_push(&contrast->nodes, made);
    }
    return node;
}

static bool is_within(struct bins bins, size_t bin)
{
    return bin >= bins.first && bin < bins.end;
}

/* Where the mix of work follows the time of day, each side keeps only the hours that the other has. */
static void assign_sides(const struct history *history, const struct rise *rise, const bool *hidden,
                         uint8_t *sides)
{
    uint32_t hours[SIDE_COUNT + 1] = {0};

    for (size_t bin = 0; bin < history->bins.count; bin++) {
        sides[bin] = hidden[bin] || history->bins.items[bin].seconds <= 0 ? NO_SIDE
                     : is_within(rise->current, bin)                      ? SIDE_CURRENT
                     : is_within(rise->base, bin)                         ? SIDE_BASE
                                                                          : NO_SIDE;
        hours[sides[bin]] |= 1U << history_hour_of(history, bin);
    }

    uint32_t shared = hours[SIDE_BASE] & hours[SIDE_CURRENT];
    int fewest = MIN(__builtin_popcount(hours[SIDE_BASE]), __builtin_popcount(hours[SIDE_CURRENT]));
    for (size_t bin = 0;
         bin < history->bins.count && rise->is_seasonal && 2 * __builtin_popcount(shared) > fewest; bin++)
        if (!(shared >> history_hour_of(history, bin) & 1))
            sides[bin] = NO_SIDE;
}

static void add_hits(struct contrast *contrast, const uint8_t *sides)
{
    struct history *history = contrast->watch->history;
    VECTOR(struct { double of[SIDE_COUNT]; }) threads = {0};
    double most[SIDE_COUNT] = {0};

    history_forget_folds(history);
    WORKLOAD_FOREACH(hit, contrast->workload, contrast->reach) {
        uint32_t id = history_fold(history, hit->stack, add_frame, contrast);
        struct contrast_node *node = &contrast->nodes.items[id];
        enum side side = sides[hit->tick / TICKS_PER_BIN];

        vector_push(&contrast->node_of_hit, id);
        if (side == NO_SIDE)
            continue;
        node->self.cost[side].weight += hit->weight;
        node->self.cost[side].variance += hit->variance;
        if (side == SIDE_BASE || node->seen.of[side] == 0)
            node->seen.of[side] = hit->tick;
        node->self.risen[side] += node->is_in_part ? hit->weight : 0;
        if (side == SIDE_CURRENT && !node->is_in_part)
            continue;

        double weight = vector_at(&threads, hit->thread)->of[side] += hit->weight;
        if (weight > most[side]) {
            most[side] = weight;
            contrast->threads[side] = history->threads.items[hit->thread].thread;
        }
    }
    vector_free(&threads);
    for (size_t bin = 0; bin < history->bins.count; bin++)
        if (sides[bin] != NO_SIDE) {
            const struct bin *facts = &history->bins.items[bin];

            contrast->seconds[sides[bin]] += facts->seconds;
            contrast->sampling[sides[bin]].weight += facts->seconds;
            contrast->sampling[sides[bin]].variance += facts->seconds * facts->grain;
        }
}

static void add_sides(struct sides *sum, const struct sides *more)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        sum->cost[side].weight += more->cost[side].weight;
        sum->cost[side].variance += more->cost[side].variance;
        sum->risen[side] += more->risen[side];
    }
}

static void join_ticks(struct ticks *ticks, struct ticks more)
{
    ticks->of[SIDE_BASE] = MAX(ticks->of[SIDE_BASE], more.of[SIDE_BASE]);
    if (more.of[SIDE_CURRENT] > 0 &&
        (ticks->of[SIDE_CURRENT] == 0 || more.of[SIDE_CURRENT] < ticks->of[SIDE_CURRENT]))
        ticks->of[SIDE_CURRENT] = more.of[SIDE_CURRENT];
}

/* A depth-first walk, which counts how often each name is on the path. */
static void mark_outermost(struct contrast *contrast)
{
    AUTO_FREE uint32_t *open = xcalloc(contrast->names->all.count, sizeof(uint32_t));
    struct contrast_node *nodes = contrast->nodes.items;

    for (uint32_t node = nodes[0].first_child; node > 0;) {
        nodes[node].is_outermost = open[contrast_name(contrast, node)]++ == 0;
        if (nodes[node].first_child) {
            node = nodes[node].first_child;
            continue;
        }
        for (; node > 0; node = contrast_parent(contrast, node)) {
            open[contrast_name(contrast, node)]--;
            if (nodes[node].next_sibling)
                break;
        }
        node = nodes[node].next_sibling;
    }
}

static void sum_up(struct contrast *contrast)
{
    struct contrast_node *nodes = contrast->nodes.items;
    AUTO_FREE uint32_t *innermost = xcalloc(contrast->nodes.count, sizeof(uint32_t));

    for (uint32_t node = (uint32_t)contrast->nodes.count; node-- > 1;) {
        add_sides(&nodes[node].total, &nodes[node].self);
        add_sides(&nodes[contrast_parent(contrast, node)].total, &nodes[node].total);
        join_ticks(&nodes[contrast_parent(contrast, node)].seen, nodes[node].seen);
    }
    mark_outermost(contrast);
    vector_at(&contrast->functions, contrast->names->all.count - 1);
    for (uint32_t node = 1; node < contrast->nodes.count; node++) {
        uint32_t name = contrast_name(contrast, node);
        struct contrast_function *function = &contrast->functions.items[name];

        innermost[node] =
            watch_has(contrast->watch, name) ? name : innermost[contrast_parent(contrast, node)];
        add_sides(&function->self, &nodes[node].self);
        join_ticks(&function->seen, nodes[node].seen);
        if (nodes[node].is_outermost)
            add_sides(&function->total, &nodes[node].total);
        for (enum side side = 0; side < SIDE_COUNT; side++) {
            uint32_t *heaviest = &function->heaviest[side];

            if (!nodes[node].is_in_part)
                contrast->functions.items[innermost[node]].innermost[side] +=
                    nodes[node].self.cost[side].weight;
            if (*heaviest == 0 ||
                nodes[node].total.cost[side].weight > nodes[*heaviest].total.cost[side].weight)
                *heaviest = node;
        }
    }
}

void contrast_create(const struct watch *watch, struct names *names, const struct workload *workload,
                     struct part part, const struct rise *rise, const bool *hidden, struct contrast *ret)
{
    const struct history *history = watch->history;
    AUTO_FREE uint8_t *sides = xmalloc(history->bins.count);

    *ret = (struct contrast){.watch = watch, .names = names, .workload = workload, .part = part};
    ret->reach = (struct bins){MIN(rise->base.first, rise->bins.first - MIN(rise->bins.first, rise->doubt)),
                               MIN(rise->bins.end + rise->doubt, history->bins.count)};
    vector_push(&ret->nodes, (struct contrast_node){.is_in_part = part.name == 0});
    assign_sides(history, rise, hidden, sides);
    add_hits(ret, sides);
    sum_up(ret);
    ret->scale = ret->seconds[SIDE_BASE] > 0 ? ret->seconds[SIDE_CURRENT] / ret->seconds[SIDE_BASE] : 0;
}

struct ratio {
    double value, base, current;
};

static int compare_ratios(const void *a, const void *b)
{
    return COMPARE(((const struct ratio *)a)->value, ((const struct ratio *)b)->value);
}

/* The weighted median of the ratios, and then the pooled ratio of those that agree with it. What is new or
 * gone may only have changed its name, and has no say. */
static double median_factor(const struct contrast *contrast)
{
    const struct cost *all = contrast->nodes.items[0].total.cost;
    double grain = all[SIDE_CURRENT].weight > 0 ? all[SIDE_CURRENT].variance / all[SIDE_CURRENT].weight : 0;
    double weight = 0, passed = 0, median = 0, base = 0, current = 0;
    VECTOR(struct ratio) ratios = {0};

    VECTOR_FOREACH(function, &contrast->functions) {
        double before = function->innermost[SIDE_BASE], after = function->innermost[SIDE_CURRENT];

        if (before > 0 &&
            (after > 0.05 * contrast->scale * before || contrast->scale * before < 10 * grain)) {
            vector_push(&ratios, (struct ratio){after / before, before, after});
            weight += before;
        }
    }
    vector_sort(&ratios, compare_ratios);
    VECTOR_FOREACH(ratio, &ratios) {
        median = passed < weight / 2 ? ratio->value : median;
        passed += ratio->base;
    }
    VECTOR_FOREACH(ratio, &ratios) {
        double expected = median * ratio->base, coarser = grain * fmax(1 + contrast->scale, 1);

        if (fabs(ratio->current - expected) <= 0.08 * expected + 2.5 * sqrt((expected + coarser) * coarser)) {
            base += ratio->base;
            current += ratio->current;
        }
    }
    vector_free(&ratios);
    return base > 0 && current > 0 ? current / base : contrast->scale;
}

static double share_significance(const struct contrast *contrast, struct cost base, struct cost current)
{
    const struct cost *all = contrast->nodes.items[0].total.cost;

    return significance_of_share(&(struct cost_pair){base, current, all[SIDE_BASE], all[SIDE_CURRENT]});
}

double contrast_common_factor(const struct contrast *contrast)
{
    const struct sides *all = &contrast->nodes.items[0].total, *fallen = NULL;
    struct cost part[SIDE_COUNT];

    for (enum side side = 0; side < SIDE_COUNT; side++)
        part[side] =
            (struct cost){all->risen[side],
                          all->risen[side] * all->cost[side].variance / fmax(all->cost[side].weight, 1), 0};

    double most = 1.05 * share_significance(contrast, part[SIDE_BASE], part[SIDE_CURRENT]);
    VECTOR_FOREACH(function, &contrast->functions) {
        const struct cost *costs = function->total.cost;

        /* One that is gone may have been renamed. */
        if (costs[SIDE_BASE].weight > 0.02 * all->cost[SIDE_BASE].weight &&
            costs[SIDE_CURRENT].weight > 0.05 * contrast->scale * costs[SIDE_BASE].weight &&
            -share_significance(contrast, costs[SIDE_BASE], costs[SIDE_CURRENT]) > most) {
            most = -share_significance(contrast, costs[SIDE_BASE], costs[SIDE_CURRENT]);
            fallen = &function->total;
        }
    }

    double factor = median_factor(contrast);
    if (!fallen)
        return factor;

    double base = all->cost[SIDE_BASE].weight - fallen->cost[SIDE_BASE].weight;
    return base > 0
               ? fmax(factor, (all->cost[SIDE_CURRENT].weight - fallen->cost[SIDE_CURRENT].weight) / base)
               : factor;
}

double contrast_significance(const struct contrast *contrast, const struct sides *sides)
{
    struct cost_pair pair = {sides->cost[SIDE_BASE], sides->cost[SIDE_CURRENT], contrast->sampling[SIDE_BASE],
                             contrast->sampling[SIDE_CURRENT]};

    return contrast->scale > 0 ? significance_of_ratio(&pair, contrast->scale) : 0;
}
