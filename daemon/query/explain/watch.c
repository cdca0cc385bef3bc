#include "query/explain/watch.h"

#include <math.h>

/* Functions are chosen from so many hits of each of so many stretches of the workload. */
#define STRETCHES 24
#define HITS_PER_STRETCH 400
#define LEAST_SHARE 0.015
#define MOST_FUNCTIONS 300
#define MOST_FUNCTIONS_IF_LARGE 120

#define STEADINESS_BLOCKS 48

/* A stack with only its watched functions. */
struct short_stack {
    uint32_t slot;
    uint32_t next; /* the nearest caller that is the outermost of its function, or 0 */
    bool repeats;  /* a caller has the same function */
};

struct building {
    struct watch *watch;
    struct trie trie;
    VECTOR(struct short_stack) stacks; /* by node */
};

void watch_free(struct watch *watch)
{
    vector_free(&watch->slot_of_name);
    vector_free(&watch->name_of_slot);
    vector_free(&watch->parts);
    vector_free(&watch->load);
    vector_free(&watch->weights);
    vector_free(&watch->variances);
}

struct candidate {
    uint32_t name;
    size_t last_hit; /* + 1 */
    double weight, peak;
    uint64_t hits; /* a hash of which it is in */
};

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;

    return COMPARE(b->peak, a->peak) ?: COMPARE(a->hits, b->hits) ?: COMPARE(a->name, b->name);
}

static void choose_functions(struct watch *watch, const struct workload *workload)
{
    const struct call_tree *calls = &watch->history->calls;
    CLEANUP(u32_vector_free) u32_vector index_of_name = {0};
    VECTOR(struct candidate) candidates = {0};
    size_t count = workload->hits.count, stretches = MIN(STRETCHES, count / HITS_PER_STRETCH + 1);
    size_t most = history_is_large(watch->history) ? MOST_FUNCTIONS_IF_LARGE : MOST_FUNCTIONS;

    vector_at(&index_of_name, watch->names->all.count);
    for (size_t stretch = 0; stretch < stretches; stretch++) {
        size_t first = count * stretch / stretches, length = count * (stretch + 1) / stretches - first;
        size_t drawn = MIN(length, HITS_PER_STRETCH);
        double whole = 0;

        for (size_t i = 0; i < drawn; i++) {
            size_t from = length * i / drawn,
                   index = first + from + hash_u64(first + i) % (length * (i + 1) / drawn - from);
            const struct hit *hit = &workload->hits.items[index];

            whole += hit->weight;
            for (uint32_t node = hit->stack; node > 0; node = call_tree_parent(calls, node)) {
                uint32_t name = names_find(watch->names, call_tree_label(calls, node));

                if (index_of_name.items[name] == 0) {
                    vector_push(&candidates, (struct candidate){.name = name});
                    index_of_name.items[name] = (uint32_t)candidates.count;
                }

                struct candidate *candidate = vector_at(&candidates, index_of_name.items[name] - 1);
                if (candidate->last_hit == index + 1)
                    continue;
                candidate->last_hit = index + 1;
                candidate->weight += hit->weight;
                candidate->hits += hash_u64(index);
            }
        }
        VECTOR_FOREACH(candidate, &candidates) {
            candidate->peak = whole > 0 ? fmax(candidate->peak, candidate->weight / whole) : candidate->peak;
            candidate->weight = 0;
        }
    }

    /* Of a chain of functions that only call each other, one is enough. */
    vector_sort(&candidates, compare_candidates);
    VECTOR_FOREACH(candidate, &candidates)
        if (candidate->peak >= LEAST_SHARE && watch->name_of_slot.count <= most &&
            (candidate == candidates.items || candidate[-1].hits != candidate->hits)) {
            watch->slot_of_name.items[candidate->name] = (uint32_t)watch->name_of_slot.count;
            vector_push(&watch->name_of_slot, candidate->name);
        }
    vector_free(&candidates);
}

static uint32_t add_frame(void *context, uint32_t caller, uint32_t function)
{
    struct building *building = context;
    uint32_t slot = building->watch->slot_of_name.items[names_find(building->watch->names, function)];
    const struct short_stack *stacks = building->stacks.items;

    if (slot == 0 || slot == stacks[caller].slot)
        return caller;

    uint32_t node = trie_child(&building->trie, caller, slot);
    if (node == building->stacks.count) {
        struct short_stack made = {slot, stacks[caller].repeats ? stacks[caller].next : caller, false};

        for (uint32_t outer = made.next; outer > 0; outer = stacks[outer].next)
            made.repeats |= stacks[outer].slot == slot;
        vector_push(&building->stacks, made);
    }
    return node;
}

struct cell {
    double weight, variance;
};

static void add_to(struct cell *cell, const struct hit *hit)
{
    cell->weight += hit->weight;
    cell->variance += hit->variance;
}

static void fill_columns(struct watch *watch, const struct workload *workload)
{
    struct building building = {.watch = watch};
    size_t columns = 2 * watch->name_of_slot.count, bins = watch->history->bins.count;
    AUTO_FREE struct cell *row = xcalloc(columns, sizeof(struct cell));

    vector_at(&building.stacks, 0);
    vector_at(&watch->weights, columns * bins);
    vector_at(&watch->variances, columns * bins);
    history_forget_folds(watch->history);
    for (size_t bin = 0; bin < bins; bin++) {
        WORKLOAD_FOREACH(hit, workload, ((struct bins){bin, bin + 1})) {
            uint32_t node = history_fold(watch->history, hit->stack, add_frame, &building);
            const struct short_stack *stacks = building.stacks.items;

            add_to(&row[0], hit);
            add_to(&row[2 * stacks[node].slot + 1], hit);
            for (node = stacks[node].repeats ? stacks[node].next : node; node > 0; node = stacks[node].next)
                add_to(&row[2 * stacks[node].slot], hit);
        }
        for (size_t column = 0;
             column < columns && workload->first_hit.items[bin] < workload->first_hit.items[bin + 1];
             column++) {
            watch->weights.items[column * bins + bin] = (float)row[column].weight;
            watch->variances.items[column * bins + bin] = (float)row[column].variance;
            row[column] = (struct cell){0};
        }
    }
    trie_free(&building.trie);
    vector_free(&building.stacks);
}

static double sum_column(const struct watch *watch, size_t column, struct bins bins)
{
    const float *weights = watch->weights.items + column * watch->history->bins.count;
    double sum = 0;

    for (size_t bin = bins.first; bin < bins.end; bin++)
        sum += weights[bin];
    return sum;
}

/* Compares how its rate and its ratio to the rest vary from one stretch of time to the next. */
static bool is_steady(const struct watch *watch, size_t column)
{
    const struct history *history = watch->history;
    double of_rate[STEADINESS_BLOCKS], of_ratio[STEADINESS_BLOCKS], last_rate = 0, last_ratio = 0;
    size_t count = 0, bins = history->bins.count;

    for (size_t i = 0; i < STEADINESS_BLOCKS; i++) {
        struct bins block = {bins * i / STEADINESS_BLOCKS, bins * (i + 1) / STEADINESS_BLOCKS};
        double weight = sum_column(watch, column, block), rest = sum_column(watch, 0, block) - weight,
               seconds = 0;

        for (size_t bin = block.first; bin < block.end; bin++)
            seconds += history->bins.items[bin].seconds;
        if (weight <= 0 || rest <= 0 || seconds <= 0)
            continue;
        if (last_rate > 0) {
            of_rate[count] = fabs(log(weight / seconds / last_rate));
            of_ratio[count++] = fabs(log(weight / rest / last_ratio));
        }
        last_rate = weight / seconds;
        last_ratio = weight / rest;
    }
    return count >= STEADINESS_BLOCKS / 3 &&
           quantile(of_rate, count, 0.7) < 0.6 * quantile(of_ratio, count, 0.7);
}

static void list_parts(struct watch *watch)
{
    struct bins all = {0, watch->history->bins.count};
    double whole = sum_column(watch, 0, all);

    vector_push(&watch->parts, (struct watched_part){0});
    for (uint32_t column = 1; column < 2 * watch->name_of_slot.count; column++) {
        struct part part = {watch->name_of_slot.items[column / 2], column % 2};
        double weight = sum_column(watch, column, all);

        if (weight > 0 && weight < 0.995 * whole &&
            (!part.is_innermost || weight < 0.9 * sum_column(watch, column - 1, all)))
            vector_push(&watch->parts, (struct watched_part){part, column, is_steady(watch, column)});
    }
}

/* Against the whole, background work would make every other share swing with the load. */
static void measure_load(struct watch *watch)
{
    size_t bins = watch->history->bins.count;
    double whole = sum_column(watch, 0, (struct bins){0, bins}), steady = 0;

    vector_splice(&watch->load, 0, 0, watch->weights.items, bins);
    for (size_t column = 1; column < 2 * watch->name_of_slot.count; column += 2) {
        double weight = sum_column(watch, column, (struct bins){0, bins});

        if (weight < 0.005 * whole || steady + weight > 0.6 * whole || !is_steady(watch, column))
            continue;
        steady += weight;
        for (size_t bin = 0; bin < bins; bin++)
            watch->load.items[bin] -= watch->weights.items[column * bins + bin];
    }
    for (size_t bin = 0; bin < bins; bin++) /* what rounding leaves */
        if (watch->load.items[bin] < 1e-5 * watch->weights.items[bin])
            watch->load.items[bin] = 0;
}

void watch_create(struct history *history, const struct names *names, const struct workload *workload,
                  struct watch *ret)
{
    *ret = (struct watch){.history = history, .names = names};
    vector_at(&ret->slot_of_name, names->all.count);
    vector_push(&ret->name_of_slot, 0);
    choose_functions(ret, workload);
    fill_columns(ret, workload);
    list_parts(ret);
    measure_load(ret);
}

void watch_draw(const struct watch *watch, size_t part, enum view view, const bool *hidden,
                struct curve *curve)
{
    size_t bins = watch->history->bins.count, offset = watch->parts.items[part].column * bins;
    const float *weights = watch->weights.items, *variances = watch->variances.items;

    curve_start(curve, watch->history, view == VIEW_BEST && watch_shows_share(watch, part), part == 0);
    for (size_t bin = 0; bin < bins; bin++) {
        double weight = weights[offset + bin], variance = variances[offset + bin];

        if (view == VIEW_RATE_OF_REST) {
            weight = fmax(weights[bin] - weight, 0);
            variance = fmax(variances[bin] - variance, 0);
        }
        if (!hidden[bin])
            curve_add(curve, bin, weight, variance,
                      curve->is_share ? fmax(watch->load.items[bin], weight) : weights[bin]);
    }
}
