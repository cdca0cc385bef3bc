#include "query/analyze/significance.h"

#include <math.h>

#define FALSE_ALARM_RATE 0.01

/* What one sample weighs, with heavy ones counting for more: they are what makes a sum uncertain. */
static double grain(const struct cost *cost)
{
    return cost->weight > 0 && cost->variance > 0 ? cost->variance / cost->weight : 0;
}

struct grains {
    double base, current;
};

/* Both sides get the coarser grain, in proportion to their rates of sampling: under the hypothesis that
 * nothing changed, each could have had the other's heavy samples. */
static struct grains grains_of(const struct cost_pair *pair)
{
    double base = grain(&pair->base_whole), current = grain(&pair->current_whole);

    if (base == 0 || current == 0)
        base = current = fmax(fmax(base, current), 1);

    double factor = fmax(grain(&pair->base) / base, grain(&pair->current) / current);
    if (factor == 0)
        factor = 1;
    return (struct grains){factor * base, factor * current};
}

static double likelihood_term(double seen, double expected)
{
    return seen > 0 && expected > 0 ? 2 * seen * log(seen / expected) : 0;
}

/* Half a sample less, as counts are whole numbers and the normal distribution is not. */
static double discount(double excess)
{
    return copysign(fmax(fabs(excess) - 0.5, 0), excess);
}

/* Of count samples, a fraction was expected in the selection, and excess more were seen there. */
static double split_likelihood(double count, double fraction, double excess)
{
    return likelihood_term(count * fraction + excess, count * fraction) +
           likelihood_term(count * (1 - fraction) - excess, count * (1 - fraction));
}

double significance_evidence(const struct cost_pair *pair)
{
    struct grains grains = grains_of(pair);

    return pair->base.weight / grains.base + pair->current.weight / grains.current;
}

double significance_of_ratio(const struct cost_pair *pair, double ratio)
{
    struct grains grains = grains_of(pair);
    double count = significance_evidence(pair), odds = ratio * grains.base / grains.current;
    double fraction = odds / (1 + odds);
    double excess = discount(pair->current.weight / grains.current - count * fraction);

    return copysign(sqrt(fmax(split_likelihood(count, fraction, excess), 0)), excess);
}

double significance_of_share(const struct cost_pair *pair)
{
    struct grains grains = grains_of(pair);

    /* The rest of the whole may be the coarser side of this comparison. */
    double coarser = fmax(1, grain(&pair->base_whole) / grains.base);
    double base_all = pair->base_whole.weight / (grains.base * coarser);
    double current_all = pair->current_whole.weight / (grains.current * coarser);
    if (base_all <= 0 || current_all <= 0)
        return 0;

    double count = significance_evidence(pair) / coarser, fraction = current_all / (base_all + current_all);
    double excess = discount(pair->current.weight / (grains.current * coarser) - count * fraction);
    double likelihood = split_likelihood(count, fraction, excess) +
                        split_likelihood(base_all + current_all - count, fraction, -excess);
    return copysign(sqrt(fmax(likelihood, 0)), excess);
}

/* Bonferroni's correction, and the normal distribution inverted by bisection. */
double significance_threshold(size_t tests)
{
    double probability = FALSE_ALARM_RATE / (double)MAX(tests, 1);
    double low = 0, high = 10;

    for (int i = 0; i < 30; i++) {
        double middle = (low + high) / 2;

        *(erfc(middle / M_SQRT2) > probability ? &low : &high) = middle;
    }
    return high;
}
