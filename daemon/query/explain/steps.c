#include "query/explain/steps.h"

#include <math.h>
#include <time.h>

#define FEWEST_POINTS 12
#define MOST_BLOCKS 256
#define MOST_CUTS 12
#define BATCHES 32

/* Standard deviations of the curve's own noise. */
#define PLAIN 7.5
#define SURE 4.6
#define LIKELY 3.0

/* Values of abruptness(): to be a step at all, and not to count as gradual. */
#define ABRUPT 0.5
#define SHARP 0.75

/* A step must multiply what the stacks cost before by at least this. */
#define LEAST_FACTOR 1.05

/* A curve in blocks of points, cut into segments. */
struct model {
    const struct curve *curve;
    size_t block, blocks;       /* points in one; their number */
    size_t cuts[MOST_CUTS + 2]; /* the first block of each segment, and the end */
    size_t segments;
    double least_significance, least_t;
};

static size_t point_of(const struct model *model, size_t block)
{
    return MIN(block * model->block, model->curve->bins.count);
}

static struct tally sum_blocks(const struct model *model, size_t first, size_t end)
{
    return curve_sum(model->curve, point_of(model, first), point_of(model, end));
}

static struct tally sum_segment(const struct model *model, size_t segment)
{
    return sum_blocks(model, model->cuts[segment], model->cuts[segment + 1]);
}

static size_t length_of(const struct model *model, size_t segment)
{
    return model->cuts[segment + 1] - model->cuts[segment];
}

static struct bins bins_of(const struct model *model, size_t first, size_t end)
{
    return curve_bins(model->curve, (struct points){point_of(model, first), point_of(model, end)});
}

static double least_rise(const struct curve *curve)
{
    return curve->is_whole ? LEAST_WHOLE_RISE : LEAST_RISE;
}

/* Blocks that stand out from the rest of their segment, and the sum of squares that this explains. */
struct split {
    size_t first, end;
    double gain;
};

static void try_split(const struct model *model, struct tally all, size_t first, size_t end,
                      struct split *best)
{
    struct tally part = sum_blocks(model, first, end);
    double excess = part.weight - tally_level(all) * part.exposure;
    double spread = part.exposure * (1 - part.exposure / all.exposure);

    if (spread > 1e-9 * all.exposure && excess * excess / spread > best->gain)
        *best = (struct split){first, end, excess * excess / spread};
}

/* With in_two it makes one cut. Otherwise it may make two, around a stretch in the middle. */
static struct split find_split(const struct model *model, size_t first, size_t end, bool in_two)
{
    struct tally all = sum_blocks(model, first, end);
    struct split best = {0}, stretch = {0};
    size_t lowest = first, highest = first;
    double low = 0, high = 0;

    for (size_t cut = first + 1; cut < end; cut++) {
        struct tally part = sum_blocks(model, first, cut);
        double sum = part.weight - tally_level(all) * part.exposure;

        try_split(model, all, cut, end, &best);
        lowest = sum < low ? cut : lowest;
        highest = sum > high ? cut : highest;
        low = fmin(low, sum);
        high = fmax(high, sum);
    }
    if (!in_two && lowest > first && highest > first)
        try_split(model, all, MIN(lowest, highest), MAX(lowest, highest), &stretch);
    return stretch.gain > 1.3 * best.gain ? stretch : best;
}

static bool differ(const struct model *model, struct tally a, struct tally b)
{
    struct tally low = tally_level(a) < tally_level(b) ? a : b,
                 high = tally_level(a) < tally_level(b) ? b : a;

    return curve_rise(model->curve, tally_level(low), high) >= least_rise(model->curve) / 3 &&
           curve_significance(model->curve, low, high) >= model->least_significance;
}

static bool is_worth_cutting(const struct model *model, size_t segment, struct split split)
{
    struct tally part = sum_blocks(model, split.first, split.end);

    return split.gain > 0 && (differ(model, sum_blocks(model, model->cuts[segment], split.first), part) ||
                              differ(model, part, sum_blocks(model, split.end, model->cuts[segment + 1])));
}

static void insert_cut(struct model *model, size_t index, size_t block)
{
    memmove(&model->cuts[index + 1], &model->cuts[index], (++model->segments - index) * sizeof(size_t));
    model->cuts[index] = block;
}

static void remove_cut(struct model *model, size_t index)
{
    memmove(&model->cuts[index], &model->cuts[index + 1], (model->segments-- - index) * sizeof(size_t));
}

static void propose_cuts(struct model *model)
{
    while (model->segments < MOST_CUTS) {
        struct split best = {0};
        size_t chosen = 0;

        for (size_t i = 0; i < model->segments; i++) {
            struct split split = find_split(model, model->cuts[i], model->cuts[i + 1], false);

            if (split.gain > best.gain && is_worth_cutting(model, i, split)) {
                best = split;
                chosen = i;
            }
        }
        if (best.gain == 0)
            return;
        if (best.end < model->cuts[chosen + 1])
            insert_cut(model, chosen + 1, best.end);
        insert_cut(model, chosen + 1, best.first);
    }
}

/* How the square root of a batch's level varies about that of its segment. The root evens out the variance of
 * counts. */
struct noise {
    double variance; /* in the long run: neighbours that stray together count for more */
    double freedom;
};

static struct noise measure_noise(const struct model *model, size_t batch)
{
    double squares = 0, products = 0, freedom = 0, silent = 0;

    for (size_t segment = 0; segment < model->segments; segment++) {
        size_t first = model->cuts[segment], length = length_of(model, segment), count = length / batch;
        double root = sqrt(tally_level(sum_segment(model, segment))), last = 0;

        for (size_t i = 0; i < count && count > 1; i++) {
            struct tally part =
                sum_blocks(model, first + length * i / count, first + length * (i + 1) / count);
            double residual =
                (sqrt(tally_level(part)) - root) * sqrt((double)length / (double)(count * batch));

            squares += residual * residual;
            products += residual * last;
            last = residual;
        }
        *(root > 0 ? &freedom : &silent) += (double)(MAX(count, 1) - 1);
    }
    if (squares <= 0)
        return (struct noise){0, freedom + silent};

    /* A daily pattern, and the choice of each cut, were fitted to these very residuals. */
    double days = (double)span_length(model->curve->history->span) / DAY;
    double fitted = model->curve->is_seasonal ? days / (days - 1) : 1;
    double bias = (double)model->segments / (freedom + 1);
    double correlation = fmin(fmax(products / squares + bias, 0), 0.8);
    return (struct noise){squares / freedom * fitted * (1 + correlation) / (1 - correlation),
                          fmax(freedom + silent - (double)(model->segments - 1), 1)};
}

static size_t longest_batch(const struct model *model)
{
    return MAX(model->blocks / BATCHES, 1);
}

static double log_jump(const struct model *model, size_t block, size_t reach)
{
    double before = tally_level(sum_blocks(model, block - reach, block)),
           after = tally_level(sum_blocks(model, block, block + reach));

    return before > 0 && after > 0 ? fabs(log(after / before)) : 0;
}

/* A swing of the load that is not allowed for makes segments uneven, but it has no sharp edges. This tells
 * whether the curve has one at a block, by a robust z-score against all other blocks. */
static bool has_edge(const struct model *model, size_t block)
{
    const double median_deviation = 0.6745;
    size_t reach = MAX(model->blocks / 24, 1), count = 0;
    double jumps[MOST_BLOCKS + 1];

    if (!model->curve->is_whole || model->curve->is_seasonal || block < reach ||
        block + reach > model->blocks || log_jump(model, block, reach) < log(1.6))
        return false;
    for (size_t other = reach; other + reach <= model->blocks; other++)
        jumps[count++] = log_jump(model, other, reach);

    double usual = quantile(jumps, count, 0.5) / median_deviation;
    return usual > 0 && log_jump(model, block, MAX(reach / 4, 1)) >= 0.7 * log_jump(model, block, reach) &&
           log_jump(model, block, reach) >= 4 * usual;
}

/* How far two segments differ, against the curve's own noise. Wallace's approximation turns Student's t into
 * standard deviations of a normal distribution. */
static double t_test(const struct model *model, size_t before, size_t after)
{
    double a = (double)length_of(model, before), b = (double)length_of(model, after);
    size_t batch = MIN((size_t)fmin(a, b), longest_batch(model));
    struct noise noise = measure_noise(model, batch);
    double change =
        sqrt(tally_level(sum_segment(model, after))) - sqrt(tally_level(sum_segment(model, before)));
    double variance = noise.variance * (double)batch * (1 / a + 1 / b);

    if (after == before + 1 && has_edge(model, model->cuts[after]))
        return INFINITY;
    if (variance <= 0)
        return noise.freedom > 0 && change != 0 ? INFINITY : 0;
    return sqrt(noise.freedom * log1p(change * change / variance / noise.freedom));
}

static void eliminate_cuts(struct model *model)
{
    while (model->segments > 1) {
        double least = INFINITY;
        size_t weakest = 0;

        for (size_t i = 1; i < model->segments; i++)
            model->cuts[i] =
                find_split(model, model->cuts[i - 1], model->cuts[i + 1], true).first ?: model->cuts[i];
        for (size_t i = 1; i < model->segments; i++) {
            double t = t_test(model, i - 1, i);

            if (!differ(model, sum_segment(model, i - 1), sum_segment(model, i)))
                t = fmin(t, model->least_t) / 2;
            if (t < least) {
                least = t;
                weakest = i;
            }
        }
        if (least >= model->least_t)
            return;
        remove_cut(model, weakest);
    }
}

static struct model make_model(const struct curve *curve, double least_significance, double least_t)
{
    size_t count = curve->bins.count, block = MAX((count + MOST_BLOCKS - 1) / MOST_BLOCKS, 1);
    size_t blocks = (count + block - 1) / block;

    return (struct model){curve, block, blocks, {0, blocks}, 1, least_significance, least_t};
}

static void fit(struct model *model)
{
    if (model->curve->bins.count < FEWEST_POINTS)
        return;
    propose_cuts(model);
    eliminate_cuts(model);
}

static double level_of(const struct model *model, size_t segment)
{
    return tally_level(sum_segment(model, segment));
}

/* The blocks on either side of the change from one segment to a later one: next to it, or a hop further away
 * as far as those segments go. A hop is the distance from the one side to the other. */
static void sum_sides(const struct model *model, size_t before, size_t after, size_t hops,
                      struct tally sides[static 2])
{
    const struct curve *curve = model->curve;
    size_t reach = MAX(model->blocks / 20, 2), left = model->cuts[before + 1], right = model->cuts[after];

    /* Where the daily swing is not known, it must not have time to pass for a step. */
    if (!curve->is_seasonal && !curve->is_share)
        reach = MIN(reach, (size_t)MAX(HOUR / curve->history->width / (int64_t)model->block, 1));
    size_t away = hops * (right - left + reach), early = MIN(reach, length_of(model, before)),
           late = MIN(reach, length_of(model, after));
    left -= MIN(away, length_of(model, before) - early);
    right += MIN(away, length_of(model, after) - late);
    sides[0] = sum_blocks(model, left - early, left);
    sides[1] = sum_blocks(model, right, right + late);
}

/* A regression discontinuity: the part of the change that is a jump, and does not go on as a slope on both
 * sides. */
static double abruptness(const struct model *model, size_t before, size_t after)
{
    double change = level_of(model, after) - level_of(model, before);
    struct tally near[2], far[2];

    sum_sides(model, before, after, 0, near);
    sum_sides(model, before, after, 1, far);

    double jump = (tally_level(near[1]) - tally_level(near[0])) / change;
    double slope = ((tally_level(far[1]) - tally_level(far[0])) / change - jump) / 2;
    return model->curve->is_seasonal && after == before + 1 ? jump : fmin(jump, jump - slope);
}

/* Whether a step explains more of two neighbouring segments than a straight line does. */
static bool beats_line(const struct model *model, size_t before)
{
    size_t first = model->cuts[before], end = model->cuts[before + 2];
    struct tally all = sum_blocks(model, first, end);
    struct split step = {0};
    double x = 0, xx = 0, xy = 0;

    for (size_t block = first; block < end; block++) {
        struct tally tally = sum_blocks(model, block, block + 1);
        double at = (double)(block - first);

        x += tally.exposure * at;
        xx += tally.exposure * at * at;
        xy += (tally.weight - tally_level(all) * tally.exposure) * at;
    }
    try_split(model, all, model->cuts[before + 1], end, &step);
    return step.gain > xy * xy / (xx - x * x / all.exposure);
}

int steps_direction_at(const struct curve *curve, size_t bin, size_t doubt)
{
    struct model model = make_model(curve, LIKELY, LIKELY);

    fit(&model);
    for (size_t i = 1; i < model.segments; i++) {
        struct bins near = bins_of(&model, model.cuts[i] - 1, model.cuts[i] + 1);

        if (near.first <= bin + doubt && bin <= near.end + doubt && abruptness(&model, i - 1, i) >= ABRUPT)
            return level_of(&model, i) > level_of(&model, i - 1) ? 1 : -1;
    }
    return 0;
}

/* Whether a span is a weekend in the daemon's time zone, give or take a night. */
static bool is_weekend(struct span span)
{
    time_t middle = (time_t)((span.since + span_length(span) / 2) / SECOND);
    time_t end = (time_t)(span.until / SECOND);
    struct tm then, after;

    return span_length(span) < 3 * DAY && span_length(span) > 6 * HOUR && localtime_r(&middle, &then) &&
           localtime_r(&end, &after) && (then.tm_wday == 6 || then.tm_wday <= 1) &&
           ((after.tm_wday == 1 && after.tm_hour < 12) || (after.tm_wday == 0 && after.tm_hour >= 18));
}

/* The segment that a rise must pass to be news. Load comes and goes, so for a whole workload that is the
 * highest so far. A share may have dipped, unless it has been low for so long that this is the new normal. */
static size_t choose_base(const struct model *model, size_t before)
{
    size_t base = before;

    if (!model->curve->is_whole && 5 * length_of(model, before) >= 2 * model->blocks)
        return before;
    for (size_t i = 0; i < (model->curve->is_whole ? before : 1); i++)
        if (level_of(model, i) > level_of(model, base) && length_of(model, i) >= model->blocks / 25)
            base = i;
    return base;
}

static bool is_large_enough(const struct model *model, const struct floors *floors, size_t base, size_t after)
{
    const struct curve *curve = model->curve;
    struct tally current = sum_segment(model, after);
    double level = level_of(model, base), excess = curve_excess(curve, level, current);

    if (curve->is_whole && tally_level(current) < 4 * level && !curve->history->is_heap &&
        is_weekend(history_span_of(curve->history, bins_of(model, model->cuts[base], model->cuts[base + 1]))))
        return false;
    return curve_rise(curve, level, current) >= least_rise(curve) &&
           excess >= (LEAST_FACTOR - 1) * level * current.exposure && excess >= floors->weight &&
           excess >= floors->rate * current.seconds &&
           curve_significance(curve, sum_segment(model, base), current) >= floors->significance &&
           t_test(model, base, after) >= SURE;
}

/* Whether the change has an edge, or its two sides are more level than a smooth swing would leave them. */
static bool is_plainly_sharp(const struct model *model, size_t before, size_t after)
{
    return has_edge(model, model->cuts[before + 1]) || has_edge(model, model->cuts[after]) ||
           (after == before + 1 && t_test(model, before, after) >= PLAIN);
}

static struct rise describe(const struct model *model, size_t base, size_t before, size_t after)
{
    const struct curve *curve = model->curve;
    struct tally current = sum_segment(model, after), sides[2];
    double low = level_of(model, base), high = tally_level(current);
    size_t end = after + 1;

    while (end < model->segments && level_of(model, end) > (low + high) / 2)
        end++;

    /* The levels that the samples at its start are to be held against, with that time of day in them. */
    sum_sides(model, before, after, 0, sides);
    double season = (curve_season(curve, sides[0]) + curve_season(curve, sides[1])) / 2;

    return (struct rise){
        .bins = bins_of(model, model->cuts[before + 1], model->cuts[end]),
        .current = bins_of(model, model->cuts[after], model->cuts[after + 1]),
        .base = bins_of(model, model->cuts[base], model->cuts[base + 1]),
        .doubt = 3 * model->block,
        .goes_on = end == model->segments,
        .is_seasonal = curve->is_seasonal,
        .is_gradual = (after > before + 1 || abruptness(model, before, after) < SHARP) &&
                      !is_plainly_sharp(model, before, after),
        .before = level_of(model, before) * season,
        .after = level_of(model, before + 1) * season,
        .excess = curve_excess(curve, low, current),
        .factor = low > 0 ? high / low : INFINITY,
        .strength = curve_significance(curve, sum_segment(model, base), current),
    };
}

static bool is_step(const struct model *model, size_t before, size_t after)
{
    return is_plainly_sharp(model, before, after) ||
           (abruptness(model, before, after) >= ABRUPT && (after > before + 1 || beats_line(model, before)));
}

void steps_find(const struct curve *curve, const struct floors *floors, rise_vector *rises)
{
    struct model model = make_model(curve, floors->significance - 1, SURE);

    fit(&model);
    for (size_t after = model.segments - 1; after > 0; after--) {
        size_t before = after - 1;

        if (level_of(&model, after) < level_of(&model, before))
            continue;

        /* A deployment that takes its time is one rise, made of several. */
        while (before > 0 && level_of(&model, before) > level_of(&model, before - 1) &&
               model.cuts[after] - model.cuts[before] <= model.blocks / 12)
            before--;

        size_t base = choose_base(&model, before);
        if (model.cuts[before + 1] >= MAX(model.blocks / 25, 3) && length_of(&model, after) >= 2 &&
            is_large_enough(&model, floors, base, after) && is_step(&model, before, after))
            vector_push(rises, describe(&model, base, before, after));
        after = before + 1;
    }
}

double steps_least_visible(const struct curve *curve, const struct floors *floors)
{
    struct model model = make_model(curve, floors->significance - 1, SURE);
    struct tally all = curve_sum(curve, 0, curve->bins.count);

    if (curve->bins.count < FEWEST_POINTS || all.weight <= 0)
        return INFINITY;
    fit(&model);

    size_t batch = longest_batch(&model);
    struct noise noise = measure_noise(&model, batch);
    double level = tally_level(all), freedom = fmax(noise.freedom - 2, 1);
    double t = sqrt(freedom * expm1(SURE * SURE / freedom));
    double wander = t * sqrt(noise.variance * 4 * (double)batch / (double)model.blocks);
    double chance = floors->significance * sqrt(all.variance / all.weight / all.exposure);
    double root = sqrt(level) + fmax(wander, chance);

    /* One standard deviation more, so that it would be found most times rather than half of them. */
    double excess = (root * root - level) * all.exposure * (1 + 1 / SURE);
    if (curve->is_share)
        excess /= fmax(1 - all.weight / all.whole, 0.02);
    excess = fmax(fmax(excess, (LEAST_FACTOR - 1) * all.weight),
                  fmax(floors->rate * all.seconds, 2 * floors->weight));
    return fmax(excess / all.whole, least_rise(curve));
}
