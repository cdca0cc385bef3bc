/* The statistics of diff against simulated sampling, and which functions it takes for the same. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include "base/hash.h"
#include "query/analyze/matching.h"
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

struct place {
    const char *name; /* FILE+0xSTART if start is not 0 */
    uint64_t start;
    const char *file, *build_id;
};

/* NULL if they do not match. The result lasts until the next call. */
static const char *common_name(struct place base, struct place current)
{
    static char name[100];
    const struct place *places[] = {&base, &current};
    struct stored_binary binaries[SIDE_COUNT];
    struct function functions[SIDE_COUNT];
    struct subject subjects[SIDE_COUNT];
    struct cost_tree trees[SIDE_COUNT];
    struct matching matching;

    for (int i = 0; i < SIDE_COUNT; i++) {
        const struct place *place = places[i];

        binaries[i] = (struct stored_binary){.path = place->file,
                                             .name = place->file,
                                             .build_id = place->build_id,
                                             .address_kind = ADDRESS_VIRTUAL};
        functions[i] = (struct function){
            .name = place->name, .start = place->start, .named = place->start == 0, .binary = &binaries[i]};
        subjects[i] = (struct subject){.function = &functions[i], .binary = &binaries[i]};
        trees[i] = (struct cost_tree){.subjects = {&subjects[i], 1, 1}};
    }
    matching_build(trees, &matching);

    bool matched = matching.matches.count == 1;
    strncpy(name, matching.matches.items[0].name, sizeof(name) - 1);
    matching_free(&matching);
    return matched ? name : NULL;
}

static const char *common_function(const char *base, const char *current)
{
    return common_name((struct place){base, 0, "old", "aa"}, (struct place){current, 0, "new", "bb"});
}

static void names_match_without_what_compilers_append(void **state)
{
    (void)state;
    assert_string_equal(common_function("parse.isra.0", "parse.constprop.3.cold"), "parse");
    assert_string_equal(common_function("a::b(int) [clone .part.0]", "a::b(int)"), "a::b(int)");
    assert_string_equal(common_function("m::f::h0123456789abcdef", "m::f::hfedcba9876543210"), "m::f");
    assert_null(common_function("m::hash", "m::head"));
    assert_null(common_function("main.run.func1", "main.run.func2"));
}

/* paths is a list of "-PATH" for the base, "+PATH" for the selection and "=PATH" for both. The result has a
 * letter for each, the same for one file, and lasts until the next call. */
static const char *same_files(const char *const *paths)
{
    static char letters[10];
    CLEANUP(moved_files_free) struct moved_files moved = {0};
    size_t count = 0;

    for (; paths[count]; count++) {
        if (paths[count][0] != '+')
            moved_files_add(&moved, paths[count] + 1, SIDE_BASE);
        if (paths[count][0] != '-')
            moved_files_add(&moved, paths[count] + 1, SIDE_CURRENT);
    }
    moved_files_pair(&moved);
    for (size_t i = 0; i < count; i++) {
        size_t first = 0;

        while (first < i &&
               moved_files_identify(&moved, paths[first] + 1) != moved_files_identify(&moved, paths[i] + 1))
            first++;
        letters[i] = (char)('a' + first);
    }
    letters[count] = '\0';
    return letters;
}

#define SAME_FILES(...) same_files((const char *const[]){__VA_ARGS__, NULL})

static void scripts_match_in_a_folder_that_moved(void **state)
{
    (void)state;
    assert_string_equal(SAME_FILES("-/srv/blue/app.py", "+/opt/shop/green/app.py"), "aa");
    assert_string_equal(SAME_FILES("-app.py", "+/srv/app.py"), "aa");
    assert_string_equal(SAME_FILES("-/old/cart/views.py", "-/old/user/views.py", "+/new/user/views.py",
                                   "+/new/cart/views.py"),
                        "abba");
    assert_string_equal(SAME_FILES("-/old/app.py", "-/old/lib/app.py", "+/new/lib/app.py", "+/new/app.py"),
                        "abba");
    assert_string_equal(SAME_FILES("-/r/1/app.py", "-/r/2/app.py", "+/r/3/app.py"), "aaa");
    assert_string_equal(SAME_FILES("=/r/shop-1.9/app.py", "+/r/shop-1.10/app.py"), "aa");
}

static void other_scripts_stay_apart(void **state)
{
    (void)state;
    assert_string_equal(SAME_FILES("-/srv/jobs.py", "+/srv/mail.py"), "ab");
    assert_string_equal(SAME_FILES("=/srv/cart/views.py", "+/srv/user/views.py"), "ab");
    assert_string_equal(SAME_FILES("=/srv/v1/views.py", "=/srv/v2/views.py"), "ab");
    assert_string_equal(SAME_FILES("-/old/cart/views.py", "+/new/cart/views.py", "+/new/user/views.py"),
                        "aac");
    assert_string_equal(SAME_FILES("=/v1/views.py", "=/v2/views.py", "+/v3/views.py"), "aba");
}

static void addresses_match_only_within_one_build(void **state)
{
    struct place first = {"a+0x10", 0x10, "a", "aa"};

    (void)state;
    assert_string_equal(common_name(first, (struct place){"b+0x10", 0x10, "b", "aa"}), "b+0x10");
    assert_null(common_name(first, (struct place){"a+0x20", 0x20, "a", "aa"}));
    assert_string_equal(common_name(first, (struct place){"a+0x20", 0x20, "a", "bb"}), "a+[unnamed]");
    assert_string_equal(common_name(first, (struct place){"b+0x20", 0x20, "b", "bb"}), "[unnamed]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chance_raises_about_one_alarm_in_a_hundred_comparisons),
        cmocka_unit_test(a_fifth_more_is_found_in_a_function_of_two_thousand_samples),
        cmocka_unit_test(the_threshold_is_the_normal_distributions),
        cmocka_unit_test(names_match_without_what_compilers_append),
        cmocka_unit_test(scripts_match_in_a_folder_that_moved),
        cmocka_unit_test(other_scripts_stay_apart),
        cmocka_unit_test(addresses_match_only_within_one_build),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
