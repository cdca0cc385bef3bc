/* The statistics of diff against simulated sampling. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include "base/hash.h"
#include "query/analyze/significance.h"

#include <cmocka.h>

#define FUNCTIONS 40
#define TRIALS 400

static double uniform(void)
{
    static uint64_t counter;

    return ((double)(hash_u64(hash_u64(++counter)) >> 11) + 0.5) / 0x1p53;
}

struct sampling {
    double seconds, period;
    bool heavy_tail; /* like blocked time: a few samples outweigh all others */
};

/* Samples of a function that uses this many cores, arriving independently. */
static struct cost sample(struct sampling how, double cores, struct cost *whole)
{
    struct cost cost = {0};

    for (double time = 0; (time -= log(uniform()) * how.period / cores) < how.seconds;) {
        double weight = how.heavy_tail ? how.period / pow(uniform(), 0.8) : how.period;

        cost = (struct cost){cost.weight + weight, cost.variance + weight * weight, cost.samples + 1};
    }
    *whole = (struct cost){whole->weight + cost.weight, whole->variance + cost.variance, 0};
    return cost;
}

/* In how many trials a test passes the threshold for some function; the first one's cost changes. */
static unsigned count_alarms(struct sampling base, struct sampling current, double change, bool by_share)
{
    unsigned alarms = 0;

    for (int trial = 0; trial < TRIALS; trial++) {
        struct cost_pair pairs[FUNCTIONS];
        struct cost wholes[2] = {0};
        bool alarm = false;

        for (int i = 0; i < FUNCTIONS; i++) {
            pairs[i].base = sample(base, 0.25 / (i + 1), &wholes[0]);
            pairs[i].current = sample(current, 0.25 / (i + 1) * (i == 0 ? change : 1), &wholes[1]);
        }
        for (struct cost_pair *pair = pairs; pair < pairs + FUNCTIONS; pair++) {
            pair->base_whole = wholes[0];
            pair->current_whole = wholes[1];
            alarm |= fabs(by_share ? significance_of_share(pair)
                                   : significance_of_ratio(pair, current.seconds / base.seconds)) >=
                     significance_threshold(FUNCTIONS);
        }
        alarms += alarm;
    }
    return alarms;
}

static void chance_raises_about_one_alarm_in_a_hundred_comparisons(void **state)
{
    static const struct sampling cases[][2] = {
        {{1, 0.001, false}, {1, 0.001, false}},
        {{100, 0.02, false}, {1, 0.02, false}},  /* a long base and a short selection */
        {{10, 0.064, false}, {2, 0.001, false}}, /* a base that was thinned twice */
        {{1, 0.001, true}, {1, 0.001, true}},
    };

    (void)state;
    for (size_t i = 0; i < 2 * ARRAY_SIZE(cases); i++)
        assert_in_range(count_alarms(cases[i / 2][0], cases[i / 2][1], 1, i % 2), 0, TRIALS * 2 / 100);
}

static void a_fifth_more_is_found_in_a_function_of_two_thousand_samples(void **state)
{
    struct sampling how = {8, 0.001, false};

    (void)state;
    assert_in_range(count_alarms(how, how, 1.2, true), TRIALS * 90 / 100, TRIALS);
}

static void the_threshold_is_the_normal_distributions(void **state)
{
    (void)state;
    assert_true(fabs(significance_threshold(1) - 2.576) < 0.001);
    assert_true(fabs(significance_threshold(10) - 3.291) < 0.001);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chance_raises_about_one_alarm_in_a_hundred_comparisons),
        cmocka_unit_test(a_fifth_more_is_found_in_a_function_of_two_thousand_samples),
        cmocka_unit_test(the_threshold_is_the_normal_distributions),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
