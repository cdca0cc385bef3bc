#include "query/explain/curve.h"

#include <math.h>

#include "query/analyze/significance.h"

#define HOURS 24

#define LEAST_SEASON 0.05

void curve_start(struct curve *curve, const struct history *history, bool is_share, bool is_whole)
{
    *curve = (struct curve){history, is_share, is_whole, false, curve->bins, curve->sums};
    curve->bins.count = curve->sums.count = 0;
    vector_at(&curve->sums, 0);
}

void curve_add(struct curve *curve, size_t bin, double weight, double variance, double whole)
{
    const struct bin *facts = &curve->history->bins.items[bin];
    struct tally sum = curve->sums.items[curve->bins.count];

    /* Losses lower every stack alike, so they leave shares as they are. */
    if (facts->seconds <= 0 || (curve->is_share ? whole <= 0 : facts->is_lossy))
        return;
    sum.weight += weight;
    sum.variance += variance;
    sum.exposure += curve->is_share ? whole : facts->seconds;
    sum.whole += whole;
    sum.seconds += facts->seconds;
    sum.grain_seconds += facts->grain * facts->seconds;
    vector_push(&curve->sums, sum);
    vector_push(&curve->bins, (uint32_t)bin);
}

void curve_free(struct curve *curve)
{
    vector_free(&curve->bins);
    vector_free(&curve->sums);
}

static int compare_doubles(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

double quantile(double *values, size_t count, double fraction)
{
    if (count == 0)
        return 0;
    qsort(values, count, sizeof(double), compare_doubles);

    double place = fraction * (double)(count - 1), below = values[(size_t)place];
    return below + (place - floor(place)) * (values[(size_t)ceil(place)] - below);
}

struct ratios {
    VECTOR(double) of_hour[HOURS];
};

static void ratios_free(struct ratios *ratios)
{
    for (size_t hour = 0; hour < HOURS; hour++)
        vector_free(&ratios->of_hour[hour]);
}

/* The level of each hour, over that of the day around it. */
static void gather_ratios(const struct curve *curve, struct ratios *ret)
{
    const struct history *history = curve->history;
    const uint32_t *bins = curve->bins.items;
    size_t count = curve->bins.count, day = (size_t)(DAY / history->width);

    for (size_t first = 0, end = 0; first < count; first = end) {
        size_t hour = history_hour_of(history, bins[first]);

        while (end < count && bins[end] - bins[first] < day / 2 &&
               history_hour_of(history, bins[end]) == hour)
            end++;

        size_t from = MIN(bins[first] - MIN(bins[first], day / 2), history->bins.count - day);
        double around = curve_level(curve, VECTOR_PARTITION(&curve->bins, bin, *bin < from),
                                    VECTOR_PARTITION(&curve->bins, bin, *bin < from + day));
        if (around > 0)
            vector_push(&ret->of_hour[hour], curve_level(curve, first, end) / around);
    }
}

/* Classical decomposition: the median, over the days, of the ratio to a moving average. */
void curve_adjust_for_season(struct curve *curve)
{
    const struct history *history = curve->history;
    CLEANUP(ratios_free) struct ratios ratios = {0};
    double factors[HOURS], plain = 0, adjusted = 0;

    if (span_length(history->span) < CURVE_SEASON_SPAN || history->width > 4 * HOUR)
        return;
    gather_ratios(curve, &ratios);
    for (size_t hour = 0; hour < HOURS; hour++) {
        double *values = ratios.of_hour[hour].items;
        size_t days = ratios.of_hour[hour].count;

        factors[hour] = days >= 2 ? fmax(quantile(values, days, 0.5), LEAST_SEASON) : 1;
        for (size_t i = 0; i < days && days >= 2; i++) {
            plain += fabs(values[i] - 1);
            adjusted += fabs(values[i] - factors[hour]) * (double)days / (double)(days - 1);
        }
    }
    if (adjusted >= 0.85 * plain) /* it would only add noise */
        return;

    double before = 0;
    for (size_t i = 0; i < curve->bins.count; i++) {
        struct tally *sum = &curve->sums.items[i + 1];
        double exposure = sum->exposure - before;

        before = sum->exposure;
        sum->exposure = sum[-1].exposure + exposure * factors[history_hour_of(history, curve->bins.items[i])];
    }
    curve->is_seasonal = true;
}

double curve_excess(const struct curve *curve, double level, struct tally current)
{
    double expected = level * current.exposure;

    /* A share understates a rise, which is in the whole as well. */
    return (current.weight - expected) /
           (curve->is_share && current.whole > 0 ? fmax(1 - expected / current.whole, 0.02) : 1);
}

double curve_rise(const struct curve *curve, double level, struct tally current)
{
    double excess = curve_excess(curve, level, current);

    return excess < current.whole ? excess / (current.whole - excess) : excess > 0 ? INFINITY : 0;
}

double curve_significance(const struct curve *curve, struct tally base, struct tally current)
{
    struct cost_pair pair = {{fmax(base.weight, 0), base.variance, 0},
                             {fmax(current.weight, 0), current.variance, 0},
                             {base.seconds, base.grain_seconds, 0},
                             {current.seconds, current.grain_seconds, 0}};

    if (base.exposure <= 0 || current.exposure <= 0)
        return 0;

    /* A share is binomial, which varies less than a count. */
    double share = curve->is_share ? fmin(tally_level(base), tally_level(current)) : 0;
    return significance_of_ratio(&pair, current.exposure / base.exposure) / sqrt(1 - fmin(share, 0.9));
}

struct bins curve_bins(const struct curve *curve, struct points points)
{
    return (struct bins){curve->bins.items[points.first], curve->bins.items[points.end - 1] + 1};
}

double level_between(double low, double high)
{
    low = fmax(low, high / 1000);
    return high > low ? (high - low) / log(high / low) : high;
}
