#include "query/explain/edges.h"

#include <math.h>

#define MOST_CELLS 4096
#define MOST_CELLS_PER_BIN 128

/* A start is possible if its log-likelihood is within this of the best. */
#define TOLERANCE 6

struct cell {
    double weight, exposure;
};

/* Some bins, cut finer. */
struct strip {
    uint64_t first_tick, ticks_per_cell;
    VECTOR(struct cell) cells;
    double grain;
};

static void strip_free(struct strip *strip)
{
    vector_free(&strip->cells);
}

static void fill_strip(const struct contrast *contrast, struct bins bins, bool is_share, struct strip *ret)
{
    const struct history *history = contrast->watch->history;
    bool has_fine_times = !history->is_heap && cursor_survey(history->cursor)->resolution == 0;
    size_t per_bin = has_fine_times ? MOST_CELLS_PER_BIN : 1;
    double weight = 0, variance = 0;

    while (per_bin > 1 && per_bin * (bins.end - bins.first) > MOST_CELLS)
        per_bin /= 2;
    *ret = (struct strip){bins.first * TICKS_PER_BIN, TICKS_PER_BIN / per_bin, .grain = 0};
    vector_at(&ret->cells, per_bin * (bins.end - bins.first) - 1);
    WORKLOAD_FOREACH(hit, contrast->workload, bins) {
        struct cell *cell = &ret->cells.items[(hit->tick - ret->first_tick) / ret->ticks_per_cell];

        cell->weight += contrast->nodes.items[contrast_node_of(contrast, hit)].is_in_part ? hit->weight : 0;
        cell->exposure += hit->weight;
        weight += hit->weight;
        variance += hit->variance;
    }
    ret->grain = weight > 0 ? variance / weight : 0;
    for (size_t i = 0; i < ret->cells.count && !is_share; i++)
        ret->cells.items[i].exposure =
            history->bins.items[bins.first + i / per_bin].seconds / (double)per_bin;
}

static double score_of(const struct strip *strip, size_t cell, double reference)
{
    return strip->cells.items[cell].weight - reference * strip->cells.items[cell].exposure;
}

/* Kadane's algorithm: the run of cells with the highest sum. It can be made to reach either end. */
static struct points best_run(const struct strip *strip, double reference, bool from_start, bool to_end)
{
    struct points best = {0, strip->cells.count};
    double sum = 0, highest = -INFINITY;
    size_t first = 0;

    for (size_t cell = 0; cell < strip->cells.count; cell++) {
        if (sum <= 0 && !from_start) {
            sum = 0;
            first = cell;
        }
        sum += score_of(strip, cell, reference);
        if (to_end || sum > highest) {
            highest = sum;
            best = (struct points){first, cell + 1};
        }
    }
    return best;
}

static uint64_t tick_of(const struct strip *strip, size_t cell)
{
    return strip->first_tick + cell * strip->ticks_per_cell;
}

static struct span possible_starts(const struct history *history, const struct strip *strip,
                                   struct points run, double before, double after)
{
    double reference = level_between(before, after), sum = 0;
    double tolerance = TOLERANCE * strip->grain / fmax(log(after / fmax(before, after / 1000)), 0.01);
    size_t first = run.first, end = run.first;

    for (size_t cell = run.first; cell-- > 0;)
        if ((sum -= score_of(strip, cell, reference)) <= tolerance)
            first = cell;
    sum = 0;
    for (size_t cell = run.first; cell < run.end; cell++)
        if ((sum += score_of(strip, cell, reference)) <= tolerance)
            end = cell + 1;
    return (struct span){history_time_of_tick(history, tick_of(strip, first)),
                         history_time_of_tick(history, tick_of(strip, end))};
}

/* The bins in which to look for an edge. They reach back over a gap, or a time in which the workload was
 * down, since the rise may have begun at any time in that. */
static struct bins around(const struct contrast *contrast, size_t first, size_t end, size_t doubt,
                          bool is_share)
{
    const struct history *history = contrast->watch->history;
    const uint32_t *first_hit = contrast->workload->first_hit.items;

    while (first > contrast->reach.first && (history->bins.items[first - 1].seconds <= 0 ||
                                             (is_share && first_hit[first - 1] == first_hit[first])))
        first--;
    return (struct bins){MAX(first - MIN(first, doubt), contrast->reach.first),
                         MIN(end + doubt, contrast->reach.end)};
}

static double level_of_run(const struct strip *strip, struct points run)
{
    struct cell sum = {0};

    for (size_t cell = run.first; cell < run.end; cell++) {
        sum.weight += strip->cells.items[cell].weight;
        sum.exposure += strip->cells.items[cell].exposure;
    }
    return sum.exposure > 0 ? sum.weight / sum.exposure : 0;
}

struct edges edges_find(const struct contrast *contrast, const struct rise *rise, bool is_share,
                        bool is_spike)
{
    const struct history *history = contrast->watch->history;
    CLEANUP(strip_free) struct strip start = {0}, end = {0};
    size_t doubt = is_spike ? rise->doubt : MIN(rise->doubt, (rise->bins.end - rise->bins.first) / 2 + 1);
    double after = rise->after;

    fill_strip(
        contrast,
        around(contrast, rise->bins.first, is_spike ? rise->bins.end : rise->bins.first, doubt, is_share),
        is_share, &start);

    struct points run = best_run(&start, level_between(rise->before, after), false, !is_spike);
    if (is_spike) { /* a spike that is shorter than its bins is higher than they are */
        after = fmax(after, level_of_run(&start, run));
        run = best_run(&start, level_between(rise->before, after), false, false);
    }

    struct edges edges = {tick_of(&start, run.first), tick_of(&start, run.end),
                          possible_starts(history, &start, run, rise->before, after)};
    if (rise->goes_on && !is_spike) {
        edges.until = history->bins.count * TICKS_PER_BIN;
    } else if (!is_spike) {
        fill_strip(contrast, around(contrast, rise->bins.end, rise->bins.end, doubt, is_share), is_share,
                   &end);
        edges.until = MAX(tick_of(&end, best_run(&end, level_between(rise->before, after), true, false).end),
                          edges.since + 1);
    }
    return edges;
}
