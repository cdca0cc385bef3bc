#include "query/analyze/diff.h"

#include <math.h>

#include "query/analyze/significance.h"

#define DEFAULT_DRIFT_PERCENT 50
#define LARGEST_DRIFT_PERCENT 1000

/* A busy machine does not slow all code alike: this much of its drift may hit one function alone. */
#define UNEVEN_PART_OF_DRIFT 0.2

/* It also charges a program for more interrupts and switches, which may be many times the usual. Of the whole
 * cost, this much of the drift may come or go in any function of the kernel, and so in any total. */
#define KERNEL_PART_OF_DRIFT 0.04

/* Most functions have a sample or two. Testing them would raise the threshold for all, and find nothing. */
#define FEWEST_SAMPLES_TO_TEST 10
#define FEWEST_SAMPLES_TO_VOTE 30
#define MOST_CANDIDATES 64

/* In standard deviations. */
#define AGREEMENT 2.5
#define DISAGREEMENT 4

/* A common factor this far from the expected one, as a logarithm, is as unlikely as a change of one function.
 * No factor is less likely than a change of a few: the run may simply be longer. */
#define USUAL_SPREAD 0.28
#define MOST_SURPRISE 2.5

/* A native function comes before a runtime's function that may have called it only if it rose this many times
 * as much, as it does when it is what got slower for many callers. */
#define PREFERENCE_FOR_RUNTIMES 2

typedef VECTOR(struct cost_pair) pair_vector;

static void pair_vector_free(pair_vector *pairs)
{
    vector_free(pairs);
}

/* From PER_SECOND on. */
static const char *const normalizations[] = {"second", "run", "work", NULL};

const char *normalization_name(enum normalization per)
{
    return normalizations[per - PER_SECOND];
}

int diff_options_parse(const param_list *params, struct diff_options *ret, struct error *error)
{
    uint64_t drift = DEFAULT_DRIFT_PERCENT;
    size_t per = SIZE_MAX;
    int r = params_choice(params, "per", normalizations, &per, error);

    if (r >= 0)
        r = grouping_parse(params, &ret->by, error);
    if (r >= 0)
        r = params_unsigned(params, "drift", 0, LARGEST_DRIFT_PERCENT, &drift, error);
    ret->per = per == SIZE_MAX ? PER_DEFAULT : (enum normalization)(PER_SECOND + per);
    ret->drift = (double)drift / 100;
    return r;
}

static int compare_evidence(const void *a, const void *b)
{
    return COMPARE(significance_evidence(b), significance_evidence(a));
}

/* A row without a binary, such as a process, has both kinds of cost. */
static bool has_kernel_cost(const struct match *match)
{
    return !match->subject.binary || match->subject.binary->kernel;
}

/* The own costs that tell of the common factor, strongest first. The kernel's vary with the load, and count
 * only if there are no others. */
static void find_voters(const struct diff *diff, const struct cost_pair *pairs, pair_vector *ret)
{
    for (int in_kernel = 0; in_kernel <= 1 && ret->count == 0; in_kernel++)
        for (size_t i = 0; i < diff->matching.matches.count; i++)
            if (has_kernel_cost(&diff->matching.matches.items[i]) == in_kernel && pairs[i].base.weight > 0 &&
                pairs[i].current.weight > 0 && significance_evidence(&pairs[i]) >= FEWEST_SAMPLES_TO_VOTE)
                vector_push(ret, pairs[i]);
    vector_sort(ret, compare_evidence);
}

/* How much must have happened, counted in functions that changed, for this to be the common factor. */
static double surprise_of(const pair_vector *voters, double factor, double expected)
{
    double distance = fabs(log(factor / expected)) / USUAL_SPREAD;
    double surprise = fmin(distance * distance, MOST_SURPRISE) + distance / 1000; /* which breaks ties */

    VECTOR_FOREACH(voter, voters)
        surprise += fmin(pow(significance_of_ratio(voter, factor) / DISAGREEMENT, 2), 1);
    return surprise;
}

/* Nothing in the samples says whether some functions got slower, or the machine did and the others got
 * faster. So this takes the simplest explanation. */
static double likeliest_factor(const pair_vector *voters, double expected, double fallback)
{
    double best = fallback, least = INFINITY;

    for (size_t i = 0; i < MIN(voters->count, MOST_CANDIDATES); i++) {
        double factor = voters->items[i].current.weight / voters->items[i].base.weight;
        double surprise = surprise_of(voters, factor, expected);

        if (surprise < least) {
            least = surprise;
            best = factor;
        }
    }
    return best;
}

/* The likeliest factor rests on the samples of one function, so all that agree with it are pooled. */
static double common_factor(const struct diff *diff, const struct cost_pair *pairs, size_t count,
                            double expected)
{
    double base = diff->wholes[SIDE_BASE].weight, current = diff->wholes[SIDE_CURRENT].weight;
    pair_vector voters = {0};

    find_voters(diff, pairs, &voters);
    double factor = likeliest_factor(&voters, expected, base > 0 && current > 0 ? current / base : expected);
    vector_free(&voters);

    base = current = 0;
    for (const struct cost_pair *pair = pairs; pair < pairs + count; pair++)
        if (fabs(significance_of_ratio(pair, factor)) < AGREEMENT) {
            base += pair->base.weight;
            current += pair->current.weight;
        }
    return base > 0 && current > 0 ? current / base : factor;
}

/* What a function's change is seen against. */
struct background {
    struct cost wholes[SIDE_COUNT];
    double common_factor;
};

struct judge {
    const struct diff *diff;
    double drift, threshold;
    struct background backgrounds[2]; /* the selections' own, and perhaps that of all processes */
    size_t background_count;
};

static bool stands_out(const struct judge *judge, const struct background *background, struct cost_pair pair,
                       double sign)
{
    double uneven = pow(1 + judge->drift * UNEVEN_PART_OF_DRIFT, sign);

    pair.base_whole = background->wholes[SIDE_BASE];
    pair.current_whole = background->wholes[SIDE_CURRENT];
    return sign * significance_of_share(&pair) >= judge->threshold &&
           sign * significance_of_ratio(&pair, background->common_factor) >= judge->threshold &&
           sign * (pair.current.weight - pair.base.weight * background->common_factor * uneven) > 0;
}

static enum verdict find_verdict(const struct judge *judge, const struct cost_pair *pair, bool with_kernel)
{
    const struct diff *diff = judge->diff;
    double deviation = significance_of_ratio(pair, diff->scale), sign = copysign(1, deviation);

    if (fabs(deviation) < judge->threshold || significance_evidence(pair) < FEWEST_SAMPLES_TO_TEST)
        return VERDICT_NOISE;
    if (with_kernel && fabs(pair->current.weight - pair->base.weight * diff->scale) <
                           judge->drift * KERNEL_PART_OF_DRIFT * pair->current_whole.weight)
        return VERDICT_DRIFT;

    bool is_significant =
        diff->per != PER_WORK &&
        sign * significance_of_ratio(pair, diff->scale * pow(1 + judge->drift, sign)) >= judge->threshold;

    for (size_t i = 0; i < judge->background_count; i++)
        is_significant |= stands_out(judge, &judge->backgrounds[i], *pair, sign);
    if (!is_significant)
        return VERDICT_DRIFT;
    return sign > 0 ? VERDICT_HIGHER : VERDICT_LOWER;
}

static struct change judge_change(const struct judge *judge, const struct cost_pair *pair, bool with_kernel)
{
    return (struct change){pair->base.weight * judge->diff->scale, pair->current.weight,
                           find_verdict(judge, pair, with_kernel)};
}

/* Lower comes first. */
static int rank(const struct diff_row *row)
{
    if (row->self.verdict == VERDICT_HIGHER || row->own_rise > 0)
        return 0;
    if (row->self.verdict == VERDICT_LOWER)
        return 2;
    if (row->total.verdict == VERDICT_HIGHER)
        return 1;
    return row->total.verdict == VERDICT_LOWER ? 3 : 4;
}

static double size_of_change(const struct diff_row *row, bool total)
{
    const struct change *change = total ? &row->total : &row->self;

    return fmax(fabs(change->current - change->base), row->own_rise * PREFERENCE_FOR_RUNTIMES);
}

static int compare_rows(const void *left, const void *right)
{
    const struct diff_row *a = left, *b = right;
    bool by_total = rank(a) % 2 == 1;

    if (rank(a) != rank(b))
        return COMPARE(rank(a), rank(b));

    /* Rounding hides the last bits, in which a rise and the fall that balances it differ by accident. */
    float first = (float)size_of_change(a, by_total), second = (float)size_of_change(b, by_total);
    if (first != second)
        return COMPARE(second, first);
    if ((a->self.current > a->self.base) != (b->self.current > b->self.base))
        return a->self.current > a->self.base ? -1 : 1;
    if (a->total.current != b->total.current)
        return COMPARE(b->total.current, a->total.current);
    return strcmp(a->match.full_name, b->match.full_name) ?: COMPARE(a->index, b->index);
}

/* The self cost of each match, then the total cost of each, and then the own cost of each. */
static void pair_costs(struct diff *diff, const struct cost_tree trees[static SIDE_COUNT], pair_vector *ret)
{
    cost_rows rows[SIDE_COUNT] = {0};
    size_t count = diff->matching.matches.count;
    const struct cost *wholes = diff->wholes;

    for (enum side side = 0; side < SIDE_COUNT; side++) {
        cost_tree_sum(&trees[side], diff->matching.match_of_subject[side].items, &rows[side]);
        cost_tree_sum_own(&trees[side], diff->matching.match_of_subject[side].items, &rows[side]);
    }
    vector_at(ret, 3 * count);
    for (size_t i = 0; i < count; i++) {
        const struct cost_row *before = vector_at(&rows[SIDE_BASE], i),
                              *after = vector_at(&rows[SIDE_CURRENT], i);

        ret->items[i] =
            (struct cost_pair){before->self, after->self, wholes[SIDE_BASE], wholes[SIDE_CURRENT]};
        ret->items[count + i] =
            (struct cost_pair){before->total, after->total, wholes[SIDE_BASE], wholes[SIDE_CURRENT]};
        ret->items[2 * count + i] =
            (struct cost_pair){before->own, after->own, wholes[SIDE_BASE], wholes[SIDE_CURRENT]};
    }
    for (enum side side = 0; side < SIDE_COUNT; side++)
        cost_rows_free(&rows[side]);
}

/* A total is no test of its own if it is the self cost over again, or is all there is. */
static size_t count_tests(const struct cost_pair *pairs, size_t count)
{
    size_t tests = 0;

    for (const struct cost_pair *self = pairs, *total = pairs + count; self < pairs + count;
         self++, total++) {
        double part = total->base.weight + total->current.weight;

        tests += significance_evidence(self) >= FEWEST_SAMPLES_TO_TEST;
        tests += significance_evidence(total) >= FEWEST_SAMPLES_TO_TEST &&
                 part > self->base.weight + self->current.weight &&
                 part < 0.99 * (total->base_whole.weight + total->current_whole.weight);
    }
    return tests;
}

static enum normalization default_normalization(const struct survey *base, const struct survey *current)
{
    if (base->resolution > 0 || current->resolution > 0) /* of a fleet: the sides differ in their hosts */
        return PER_WORK;
    if (current->events[0]->kind == EVENT_HEAP)
        return PER_RUN;
    return (base->whole_runs && current->whole_runs) || survey_rate_time(base) == 0 ||
                   survey_rate_time(current) == 0
               ? PER_WORK
               : PER_SECOND;
}

/* Fills in the wholes and the matching of diff, whose scale is what the common factor is expected to be. */
static int read_sides(struct cursor *const cursors[static SIDE_COUNT], struct diff *diff, pair_vector *pairs,
                      struct background *ret, struct error *error)
{
    struct cost_tree trees[SIDE_COUNT] = {COST_TREE(diff->by), COST_TREE(diff->by)};
    int r = 0;

    for (enum side side = 0; side < SIDE_COUNT && r >= 0; side++) {
        r = cost_tree_read(&trees[side], cursors[side], error);
        ret->wholes[side] = diff->wholes[side] = trees[side].whole;
    }
    if (r >= 0) {
        matching_build(trees, &diff->matching);
        pair_costs(diff, trees, pairs);

        size_t count = diff->matching.matches.count;
        ret->common_factor = common_factor(diff, pairs->items + 2 * count, count, diff->scale);
    }
    for (enum side side = 0; side < SIDE_COUNT; side++)
        cost_tree_free(&trees[side]);
    return r;
}

static double find_own_rise(const struct diff_row *row, const struct cost_pair *own, double scale)
{
    const struct function *function = row->match.subject.function;
    double rise = own->current.weight - own->base.weight * scale;

    if (!function || !code_kind_is_of_runtime(function->kind) || row->total.verdict != VERDICT_HIGHER)
        return 0;
    return rise >= (row->total.current - row->total.base) / 2 ? rise : 0;
}

/* Makes the rows anew. Returns whether any change is put down to drift. */
static bool judge_rows(const struct judge *judge, const struct cost_pair *pairs, struct diff *diff)
{
    size_t count = diff->matching.matches.count;
    bool has_drift = false;

    diff->rows.count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct cost_pair *self = &pairs[i], *total = &pairs[count + i];
        struct match match = diff->matching.matches.items[i];
        struct diff_row row = {i, match, judge_change(judge, self, has_kernel_cost(&match)),
                               judge_change(judge, total, true), 0};

        row.own_rise = find_own_rise(&row, &pairs[2 * count + i], diff->scale);
        has_drift |= row.self.verdict == VERDICT_DRIFT || row.total.verdict == VERDICT_DRIFT;
        if (total->base.weight > 0 || total->current.weight > 0)
            vector_push(&diff->rows, row);
    }
    vector_sort(&diff->rows, compare_rows);
    return has_drift;
}

/* A filter hides the other processes, which are what shows that the machine did not slow down. Sides with
 * different filters may be of the same processes without them, which would show nothing. */
static int add_wide_background(struct judge *judge, struct cursor *const cursors[static SIDE_COUNT],
                               struct error *error)
{
    CLEANUP(cursor_closep) struct cursor *base = NULL, *current = NULL;
    CLEANUP(diff_free) struct diff wide = {.by = judge->diff->by, .scale = judge->diff->scale};
    CLEANUP(pair_vector_free) pair_vector pairs = {0};

    if (!selection_filters_equal(cursor_selection(cursors[SIDE_BASE]),
                                 cursor_selection(cursors[SIDE_CURRENT])))
        return 0;

    int r = cursor_open_unfiltered(cursors[SIDE_BASE], &base, error);
    if (r >= 0 && base)
        r = cursor_open_unfiltered(cursors[SIDE_CURRENT], &current, error);
    if (r < 0 || !current)
        return r;
    r = read_sides((struct cursor *[]){[SIDE_BASE] = base, [SIDE_CURRENT] = current}, &wide, &pairs,
                   &judge->backgrounds[1], error);
    judge->background_count += r >= 0;
    return r;
}

/* Raises *most to how many samples were due for each one that was stored. Losses are known only for all
 * processes together. */
static int measure_loss(const struct cursor *cursor, double *most, struct error *error)
{
    CLEANUP(cursor_closep) struct cursor *unfiltered = NULL;
    uint64_t lost = cursor_survey(cursor)->coverage.lost;
    int r = lost > 0 ? cursor_open_unfiltered(cursor, &unfiltered, error) : 0;

    *most = fmax(*most, 1 + (double)lost / (double)MAX(cursor_survey(unfiltered ?: cursor)->samples, 1));
    return r;
}

static int choose_drift(struct cursor *const cursors[static SIDE_COUNT], double asked, double *ret,
                        struct error *error)
{
    /* The machine's speed changes time, but not how much memory is in use. */
    double drift = cursor_survey(cursors[SIDE_CURRENT])->events[0]->kind == EVENT_HEAP ? 0 : asked, loss = 1;
    int r = 0;

    for (enum side side = 0; side < SIDE_COUNT && r >= 0; side++)
        r = measure_loss(cursors[side], &loss, error);
    *ret = (1 + drift) * loss - 1;
    if (*ret >= drift + 0.01)
        cursor_note(cursors[SIDE_CURRENT],
                    "as samples were lost, a change of up to %.0f%% is taken for drift, rather than %.0f%%",
                    100 * *ret, 100 * drift);
    return r;
}

/* Two versions of a service, which label themselves, seldom run for equally long. Each is then taken to have
 * run from its first sample to its last, whatever the other filters take. */
static int measure_time(const struct cursor *cursor, const struct cursor *other, int64_t *ret,
                        struct error *error)
{
    CLEANUP(cursor_closep) struct cursor *unfiltered = NULL;
    const struct survey *survey = cursor_survey(cursor);

    *ret = survey_rate_time(survey);
    if (!survey->coverage.has_own_labels ||
        selection_labels_equal(cursor_selection(cursor), cursor_selection(other)))
        return 0;

    int r = cursor_open_unfiltered(cursor, &unfiltered, error);
    if (r < 0)
        return r;
    survey = cursor_survey(unfiltered ?: cursor);
    *ret = survey_time_between(survey, survey->began, survey->last_time);
    return 0;
}

/* Leaves the scale at 1 for PER_WORK, whose scale is known only once the samples are read. */
static int choose_scale(const struct cursor *base, const struct cursor *current, enum normalization per,
                        struct diff *ret, struct error *error)
{
    int64_t base_time, current_time;

    *ret = (struct diff){.per = per ?: default_normalization(cursor_survey(base), cursor_survey(current)),
                         .scale = 1};
    if (ret->per != PER_SECOND)
        return 0;

    int r = measure_time(base, current, &base_time, error);
    if (r >= 0)
        r = measure_time(current, base, &current_time, error);
    if (r < 0)
        return r;
    if (base_time == 0 || current_time == 0)
        return error_set(error, -EINVAL, "cannot compare per second: the %s has no duration; try --per work",
                         base_time == 0 ? "base" : "selection");
    ret->scale = (double)current_time / (double)base_time;
    return 0;
}

int diff_compute(struct cursor *base, struct cursor *current, const struct diff_options *options,
                 struct diff *ret, struct error *error)
{
    struct cursor *const cursors[] = {[SIDE_BASE] = base, [SIDE_CURRENT] = current};
    CLEANUP(pair_vector_free) pair_vector pairs = {0};
    struct judge judge = {.diff = ret, .background_count = 1};
    int r = choose_scale(base, current, options->per, ret, error);

    ret->by = options->by;
    if (r >= 0)
        r = choose_drift(cursors, options->drift, &judge.drift, error);
    if (r >= 0)
        r = read_sides(cursors, ret, &pairs, &judge.backgrounds[0], error);
    if (r < 0)
        return r;
    if (ret->per == PER_WORK)
        ret->scale = judge.backgrounds[0].common_factor;
    judge.threshold = significance_threshold(count_tests(pairs.items, ret->matching.matches.count));
    if (!judge_rows(&judge, pairs.items, ret) || ret->per == PER_WORK)
        return 0;

    r = add_wide_background(&judge, cursors, error);
    if (judge.background_count > 1)
        judge_rows(&judge, pairs.items, ret);
    if (r != -E2BIG)
        return r;
    cursor_note(current, "the other processes are too much to read, so a change that is taken for drift here "
                         "may be significant without the filter");
    return 0;
}

void diff_free(struct diff *diff)
{
    vector_free(&diff->rows);
    matching_free(&diff->matching);
}
