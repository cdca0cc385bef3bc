#include "query/explain/spikes.h"

#include <math.h>

#define FEWEST_POINTS 12

/* A window is at most this part of the curve. What lasts longer is for the search for steps. */
#define WINDOWS 16
#define FLANK_WINDOWS 4
#define FEWEST_FLANK_POINTS 8

/* Standard deviations: to be a spike, and to count as a burst that a spike is compared with. */
#define SURE 5.5
#define LIKELY 2.5

/* A spike that has so many others of at least half its size is how the program works. */
#define MANY_BURSTS 6

#define FEWEST_DAYS 3
#define DAILY_TOLERANCE (65 * MINUTE) /* daylight saving moves a job by an hour */

struct burst {
    struct points points, base;
    struct tally tally;
    double level; /* of the base */
    double excess, strength;
    bool is_sure;
    enum pattern pattern;
    unsigned earlier_days;
};

struct scan {
    const struct curve *curve;
    const struct floors *floors;
    size_t count;
    VECTOR(struct burst) bursts;
    VECTOR(double) contrasts;
};

static void scan_free(struct scan *scan)
{
    vector_free(&scan->bursts);
    vector_free(&scan->contrasts);
}

/* The points before a window and after it, at a little distance. Those after it are none at the end of the
 * curve. False if too little comes before it. */
static bool find_flanks(const struct scan *scan, struct points window, struct points flanks[static 2])
{
    size_t width = window.end - window.first, guard = (width + 1) / 2;
    size_t reach = MAX(FLANK_WINDOWS * width, FEWEST_FLANK_POINTS) + guard;

    if (window.first < guard + MAX(width / 2, 3))
        return false;
    flanks[0] = (struct points){window.first - MIN(window.first, reach), window.first - guard};
    flanks[1] = (struct points){window.end + guard, MIN(window.end + reach, scan->count)};
    if (flanks[1].first >= flanks[1].end)
        flanks[1] = (struct points){0};
    return true;
}

static double level_in(const struct scan *scan, struct points points)
{
    return curve_level(scan->curve, points.first, points.end);
}

/* Noise is mostly in proportion to the level. The cushion keeps a few samples from looking like much. */
static double log_contrast(struct tally window, double level)
{
    double cushion = 3 * window.grain_seconds / window.seconds + 0.002 * window.whole;

    return log((fmax(window.weight, 0) + cushion + 1) / (level * window.exposure + cushion + 1));
}

/* The standard deviation of log_contrast() over all windows of one width. It is taken from the 90th
 * percentile, which a few spikes hardly move. */
static double measure_spread(struct scan *scan, size_t width, bool only_where_active)
{
    const double normal_ninetieth = 1.2816;
    struct points flanks[2];

    scan->contrasts.count = 0;
    for (size_t first = 0; first + width <= scan->count; first += MAX(width / 2, 1)) {
        if (!find_flanks(scan, (struct points){first, first + width}, flanks))
            continue;

        double before = level_in(scan, flanks[0]), after = flanks[1].end ? level_in(scan, flanks[1]) : before;
        if (!only_where_active || fmin(before, after) > 0)
            vector_push(&scan->contrasts,
                        log_contrast(curve_sum(scan->curve, first, first + width), (before + after) / 2));
    }

    double *values = scan->contrasts.items, high = quantile(values, scan->contrasts.count, 0.9);
    size_t count = scan->contrasts.count;
    return count > 0 ? (high - fmin(values[count / 2], 0)) / normal_ninetieth * (1 + 4 / (double)count) : 0;
}

/* A small part of the workload must have multiplied. ease is 1 for a spike, and less for a burst. */
static bool is_large_enough(const struct curve *curve, double level, struct tally window, double ease)
{
    double excess = curve_excess(curve, level, window), expected = level * window.exposure;
    double rise = curve_rise(curve, level, window);

    if (curve->is_whole)
        return rise >= ease * LEAST_WHOLE_RISE;
    return (rise >= ease * 0.15 && excess >= ease * 0.4 * expected) ||
           (rise >= ease * LEAST_RISE && excess >= ease * 1.5 * expected);
}

static bool measure(const struct scan *scan, struct points window, struct burst *ret)
{
    struct tally tally = curve_sum(scan->curve, window.first, window.end);
    struct points flanks[2];

    if (tally.weight <= 0 || !find_flanks(scan, window, flanks))
        return false;

    double before = level_in(scan, flanks[0]), after = level_in(scan, flanks[1]), level = fmax(before, after);
    if (tally.weight <= level * tally.exposure || !is_large_enough(scan->curve, level, tally, 0.4))
        return false;

    /* Both flanks are evidence, but only for the higher one's level. */
    struct tally base = curve_sum(scan->curve, flanks[0].first, flanks[0].end);
    struct tally other = curve_sum(scan->curve, flanks[1].first, flanks[1].end);
    base.exposure += other.exposure;
    base.seconds += other.seconds;
    base.grain_seconds += other.grain_seconds;
    base.variance =
        (base.variance + other.variance) * level * base.exposure / fmax(base.weight + other.weight, 1e-9);
    base.weight = level * base.exposure;
    *ret = (struct burst){window,
                          flanks[0],
                          tally,
                          level,
                          curve_excess(scan->curve, level, tally),
                          .strength = curve_significance(scan->curve, base, tally)};
    return ret->strength >= LIKELY;
}

static bool could_be_sure(const struct scan *scan, const struct burst *burst)
{
    return burst->strength >= scan->floors->significance && burst->excess >= scan->floors->weight &&
           burst->excess >= scan->floors->rate * burst->tally.seconds &&
           is_large_enough(scan->curve, burst->level, burst->tally, 1);
}

/* Most curves have no window that sampling does not explain with room to spare, which is quick to see. This
 * is the Freeman-Tukey deviate, against the left flank alone. */
static bool may_have_spike(const struct scan *scan)
{
    const struct tally *sums = scan->curve->sums.items;
    double least = 0.45 * scan->floors->significance;

    for (size_t width = 1; width <= MAX(scan->count / WINDOWS, 1); width *= 2) {
        size_t guard = (width + 1) / 2, reach = MAX(FLANK_WINDOWS * width, FEWEST_FLANK_POINTS) + guard;

        for (size_t end = scan->count; end > width + guard; end -= MAX(width / 2, 1)) {
            const struct tally *first = &sums[end - width], *near = first - guard,
                               *far = first - MIN(end - width, reach);
            double weight = sums[end].weight - first->weight, exposure = sums[end].exposure - first->exposure;
            double base = (near->weight - far->weight) * exposure,
                   base_exposure = near->exposure - far->exposure;

            if (weight * base_exposure <= 1.1 * base ||
                weight * base_exposure - base <
                    0.5 * LEAST_RISE * (sums[end].whole - first->whole) * base_exposure)
                continue;

            double grain = (sums[end].variance - first->variance) / weight, expected = base / base_exposure;
            double binomial = scan->curve->is_share ? fmax(1 - expected / exposure, 0.1) : 1;
            if (weight >= 5 * grain &&
                sqrt(weight) - sqrt(expected + grain / 4) >= least * sqrt(grain * binomial))
                return true;
        }
    }
    return false;
}

static void gather_windows(struct scan *scan)
{
    struct burst burst;

    for (size_t width = 1; width <= MAX(scan->count / WINDOWS, 1); width *= 2)
        for (size_t end = scan->count; end >= width; end -= MAX(width / 4, 1))
            if (measure(scan, (struct points){end - width, end}, &burst))
                vector_push(&scan->bursts, burst);
}

/* Keeps the windows that stand out from the others of their length. Returns whether any is a spike. */
static bool judge_windows(struct scan *scan)
{
    double spreads[2] = {0};
    size_t width = 0, kept = 0;
    bool has_spike = false;

    VECTOR_FOREACH(burst, &scan->bursts)
        has_spike |= could_be_sure(scan, burst);
    if (!has_spike)
        return false;
    has_spike = false;
    VECTOR_FOREACH(burst, &scan->bursts) {
        if (burst->points.end - burst->points.first != width) {
            width = burst->points.end - burst->points.first;
            spreads[0] = spreads[1] = NAN;
        }

        bool is_active = burst->level > 0;
        if (isnan(spreads[is_active]))
            spreads[is_active] = measure_spread(scan, width, is_active);

        double contrast = log_contrast(burst->tally, burst->level);
        burst->is_sure = contrast >= SURE * spreads[is_active] && could_be_sure(scan, burst);
        has_spike |= burst->is_sure;
        if (contrast >= LIKELY * spreads[is_active] || contrast >= log(3))
            scan->bursts.items[kept++] = *burst;
    }
    scan->bursts.count = kept;
    return has_spike;
}

/* Moves an edge to where the cumulative sum is highest. direction is away from the window. */
static size_t find_edge(const struct scan *scan, size_t from, int direction, size_t reach, double reference)
{
    size_t best = from, at = from;
    double sum = 0, highest = 0;

    for (; reach > 0 && (direction > 0 ? at < scan->count : at > 0); reach--) {
        size_t point = direction > 0 ? at++ : --at;
        struct tally tally = curve_sum(scan->curve, point, point + 1);

        sum += tally.weight - reference * tally.exposure;
        if (sum > highest) {
            highest = sum;
            best = at;
        }
    }
    return best;
}

static struct points fit_edges(const struct scan *scan, const struct burst *burst)
{
    struct points window = burst->points;
    double reference =
        fmax(level_between(burst->level, tally_level(burst->tally)), tally_level(burst->tally) / 4);
    size_t peak = window.first, reach = 8 * (window.end - window.first);
    double highest = -INFINITY;

    for (size_t point = window.first; point < window.end; point++) {
        struct tally tally = curve_sum(scan->curve, point, point + 1);

        if (tally.weight - reference * tally.exposure > highest) {
            highest = tally.weight - reference * tally.exposure;
            peak = point;
        }
    }
    return (struct points){find_edge(scan, peak, -1, reach, reference),
                           find_edge(scan, peak + 1, 1, reach, reference)};
}

static int compare_strengths(const void *left, const void *right)
{
    const struct burst *a = left, *b = right;

    return COMPARE(b->is_sure, a->is_sure) ?: COMPARE(b->strength, a->strength) ?: COMPARE(a->points.first, b->points.first);
}

/* Of the windows that touch each other, the strongest stands for all. */
static void keep_distinct(struct scan *scan)
{
    AUTO_FREE bool *taken = xcalloc(scan->count + 1, sizeof(bool));
    size_t kept = 0;

    vector_sort(&scan->bursts, compare_strengths);
    VECTOR_FOREACH(burst, &scan->bursts) {
        if (memchr(taken + burst->points.first, true, burst->points.end - burst->points.first))
            continue;

        /* With its true edges it has other flanks, and may not stand out from those. */
        struct points points = fit_edges(scan, burst);
        struct burst fitted;
        if (memchr(taken + points.first, true, points.end - points.first) || !measure(scan, points, &fitted))
            continue;
        memset(taken + points.first - 1, true, points.end - points.first + 2);
        fitted.is_sure =
            burst->is_sure && could_be_sure(scan, &fitted) &&
            log_contrast(fitted.tally, fitted.level) >= 0.75 * log_contrast(burst->tally, burst->level);
        if (points.end - points.first <= MAX(scan->count / (WINDOWS - 4), 2))
            scan->bursts.items[kept++] = fitted;
    }
    scan->bursts.count = kept;
}

static int64_t start_of(const struct scan *scan, const struct burst *burst)
{
    return history_span_of(scan->curve->history, curve_bins(scan->curve, burst->points)).since;
}

/* Whether other is at least half as large. Noise makes long low bursts, which say nothing about a sharp one.
 */
static bool rivals(const struct burst *other, const struct burst *burst)
{
    return other->excess >= burst->excess / 2 &&
           other->excess / other->tally.seconds >= burst->excess / burst->tally.seconds / 4;
}

static bool is_at_same_time_of_day(const struct scan *scan, const struct burst *a, const struct burst *b)
{
    int64_t apart = llabs(start_of(scan, a) - start_of(scan, b)),
            tolerance = DAILY_TOLERANCE + scan->curve->history->width;

    return a == b || (apart > DAY / 2 && (apart + tolerance) % DAY <= 2 * tolerance);
}

static bool is_of_series(const struct scan *scan, const struct burst *burst, const struct burst *other)
{
    return other->pattern == PATTERN_ONCE && other->excess >= burst->excess / 2.5 &&
           other->excess <= burst->excess * 2.5 && is_at_same_time_of_day(scan, burst, other);
}

static void find_daily_series(struct scan *scan, struct burst *burst)
{
    const struct history *history = scan->curve->history;
    struct burst *earliest = burst, *latest = burst;
    unsigned members = 0, alike = 0;

    VECTOR_FOREACH(other, &scan->bursts) {
        alike += rivals(other, burst);
        if (is_of_series(scan, burst, other)) {
            members++;
            earliest = other->points.first < earliest->points.first ? other : earliest;
            latest = other->points.first > latest->points.first ? other : latest;
        }
    }

    double days = round((double)(start_of(scan, latest) - start_of(scan, earliest)) / DAY) + 1;
    bool has_room = span_length(history->span) > FEWEST_DAYS * DAY;
    if (members < (has_room ? FEWEST_DAYS : 2) || members < 0.6 * days || members > days ||
        alike > 4 * members + 2 || (members == 2 && alike > 2))
        return;

    struct burst model = *burst;
    VECTOR_FOREACH(other, &scan->bursts)
        if (other == burst || is_of_series(scan, &model, other))
            other->pattern = PATTERN_EARLIER;
    latest->pattern = PATTERN_DAILY;
    latest->earlier_days = members - 1;
}

static void find_patterns(struct scan *scan)
{
    VECTOR_FOREACH(burst, &scan->bursts)
        if (burst->is_sure && burst->pattern == PATTERN_ONCE)
            find_daily_series(scan, burst);

    /* One night's run may have been much shorter than the others, but it is no news. */
    VECTOR_FOREACH(daily, &scan->bursts)
        for (struct burst *other = scan->bursts.items;
             daily->pattern == PATTERN_DAILY && other < scan->bursts.items + scan->bursts.count; other++)
            if (other->pattern == PATTERN_ONCE && other->excess < daily->excess &&
                is_at_same_time_of_day(scan, daily, other))
                other->pattern = PATTERN_EARLIER;

    VECTOR_FOREACH(burst, &scan->bursts) {
        unsigned others = 0;

        if (!burst->is_sure || burst->pattern != PATTERN_ONCE)
            continue;
        VECTOR_FOREACH(other, &scan->bursts)
            others += other != burst && other->pattern != PATTERN_DAILY &&
                      other->pattern != PATTERN_EARLIER && rivals(other, burst);
        if (others >= MANY_BURSTS)
            burst->pattern = PATTERN_USUAL;
    }
}

void spikes_find(const struct curve *curve, const struct floors *floors, rise_vector *rises)
{
    CLEANUP(scan_free) struct scan scan = {curve, floors, .count = curve->bins.count};

    if (scan.count < FEWEST_POINTS || !may_have_spike(&scan))
        return;
    gather_windows(&scan);
    if (!judge_windows(&scan))
        return;
    keep_distinct(&scan);
    find_patterns(&scan);
    VECTOR_FOREACH(burst, &scan.bursts) {
        struct bins bins = curve_bins(curve, burst->points);
        double season = curve_season(curve, burst->tally);

        if (burst->is_sure || burst->pattern != PATTERN_ONCE)
            vector_push(rises,
                        (struct rise){
                            .bins = bins,
                            .current = bins,
                            .base = curve_bins(curve, burst->base),
                            .doubt = 1,
                            .goes_on = burst->points.end == scan.count,
                            .before = burst->level * season,
                            .after = tally_level(burst->tally) * season,
                            .excess = burst->excess,
                            .factor = burst->level > 0 ? tally_level(burst->tally) / burst->level : INFINITY,
                            .strength = burst->strength,
                            .pattern = burst->pattern,
                            .earlier_days = burst->earlier_days,
                        });
    }
}
