#include "query/explain/search.h"

#include <math.h>

#include "query/analyze/significance.h"
#include "query/explain/changes.h"
#include "query/explain/edges.h"
#include "query/explain/renames.h"
#include "query/explain/spikes.h"
#include "query/explain/steps.h"

#define FEWEST_HITS 15

/* Bounds on the work for one workload. */
#define MOST_ROUNDS 16
#define MOST_EXAMINATIONS 120

/* As parts of the whole selection's mean rate. */
#define LEAST_STEP_RATE 0.002
#define LEAST_SPIKE_RATE 0.02

/* An excess is at least this time, or else such a part of the whole selection. */
#define LEAST_TIME (0.5 * SECOND)
#define LEAST_STEP_PART 0.005
#define LEAST_SPIKE_PART 0.05

#define LEAST_HEAP_BYTES (16.0 * MIB)

/* A workload that grows by this factor has not got more load, but started on something. */
#define AWAKENING 5

/* A program that is younger than this has no usual work to compare with. */
#define START_UP (3 * SECOND / 2)

/* An episode that is over is a step if it lasted for this, or for a tenth of the span. */
#define LONGEST_SPIKE (6 * HOUR)

/* A rise that has been examined, and must not be examined again. */
struct dismissal {
    struct part part;
    size_t bin;
};

struct search {
    struct history *history;
    struct names *names;
    size_t index;
    struct workload *workload;
    struct findings *findings;

    struct watch watch;
    struct curve curve;
    bool *hidden;  /* by bin: a spike has been found there */
    double *usual; /* by bin: the excess of a burst that is usual */
    rise_vector rises;
    VECTOR(struct dismissal) dismissals;
    size_t examinations;
};

enum outcome {
    OUTCOME_NOTHING,
    OUTCOME_CHANGED, /* the hits or the names are not as they were */
};

static void search_free(struct search *search)
{
    watch_free(&search->watch);
    curve_free(&search->curve);
    free(search->hidden);
    free(search->usual);
    vector_free(&search->rises);
    vector_free(&search->dismissals);
    names_forget_renaming(search->names);
}

static struct floors floors_for(const struct search *search, bool for_spikes)
{
    const struct history *history = search->history;
    size_t workloads = MIN(history->workloads.count, 20), places = for_spikes ? history->bins.count : 20;
    double mean = history->weight / history->seconds;
    struct floors floors = {
        significance_threshold(workloads * search->watch.parts.count * places),
        mean * (for_spikes ? LEAST_SPIKE_RATE : LEAST_STEP_RATE),
        history->event->unit == UNIT_NANOSECONDS
            ? fmin(LEAST_TIME, history->weight * (for_spikes ? LEAST_SPIKE_PART : LEAST_STEP_PART))
            : 0};

    /* Sampled blocks stay for many bins, so the curves cannot tell their error. */
    if (history->is_heap)
        floors.rate = fmax(fmax(floors.rate, LEAST_HEAP_BYTES),
                           8 * sqrt(search->workload->weight / history->seconds * MIB));
    return floors;
}

static bool overlap(struct span a, struct span b)
{
    return span_length(span_intersect(a, b)) > 0;
}

/* When other code gets faster, or the load drops under background work, a share rises though nothing costs
 * more. */
static bool is_mere_remainder(struct search *search, const struct rise *rise)
{
    watch_draw(&search->watch, rise->curve, VIEW_RATE_OF_REST, search->hidden, &search->curve);
    curve_adjust_for_season(&search->curve);
    if (steps_direction_at(&search->curve, rise->bins.first, rise->doubt) >= 0)
        return false;
    watch_draw(&search->watch, rise->curve, VIEW_RATE, search->hidden, &search->curve);
    curve_adjust_for_season(&search->curve);
    return steps_direction_at(&search->curve, rise->bins.first, rise->doubt) <= 0;
}

/* A curve of less than three days cannot show its daily pattern, so a small or gradual rise in it may be only
 * that. Such a rise counts only if a restart came with it. */
static bool is_mere_drift(const struct search *search, const struct rise *rise, const struct episode *episode)
{
    int64_t span = span_length(search->history->span);
    bool is_in_doubt = rise->curve == 0 ? rise->factor < 1.7 || (rise->is_gradual && rise->factor < AWAKENING)
                                        : rise->is_gradual && rise->factor < 2;

    if (search->history->is_heap) /* a cache that fills up, or a heap that follows the load */
        return rise->is_gradual || episode->cause == CAUSE_LOAD;
    return is_in_doubt && span > 2 * HOUR && span < CURVE_SEASON_SPAN && !episode->restart;
}

static struct episode start_episode(const struct search *search, const struct contrast *contrast,
                                    const struct rise *rise, struct edges edges, bool is_spike)
{
    const struct history *history = search->history;
    int64_t slack = 2 * history->width;
    struct episode episode = {
        .span = {history_time_of_tick(history, edges.since), history_time_of_tick(history, edges.until)},
        .goes_on = rise->goes_on,
        .start = {edges.start.since - slack, edges.start.until + slack},
        .base = history_span_of(history, rise->base),
        .workload = search->index,
        .thread = contrast->threads[SIDE_CURRENT],
        .base_thread = contrast->threads[SIDE_BASE],
        .earlier_days = rise->earlier_days,
    };

    /* Where the samples leave the start in doubt, a restart is the likeliest moment. */
    episode.restart = changes_find_restart(history, &episode);
    if (!is_spike && episode.restart >= edges.start.since && episode.restart <= edges.start.until &&
        episode.restart < episode.span.until)
        episode.span.since = episode.restart;
    if (episode.goes_on)
        episode.span.until = history->span.until;
    episode.base.until = MIN(episode.base.until, episode.span.since);
    episode.base.since = MIN(episode.base.since, episode.base.until - 1);

    int64_t length = span_length(episode.span);
    bool lasts = episode.goes_on || length >= LONGEST_SPIKE || length >= span_length(history->span) / 10;
    episode.kind = lasts && rise->pattern == PATTERN_ONCE ? EPISODE_STEP : EPISODE_SPIKE;
    return episode;
}

static void measure(const struct search *search, const struct contrast *contrast, double excess,
                    bool is_spike, struct episode *episode)
{
    const struct cost *whole = contrast->nodes.items[0].total.cost;
    double seconds = fmax(history_seconds_in(search->history, episode->span), 1e-3);
    double usual = (whole[SIDE_CURRENT].weight - excess) / contrast->seconds[SIDE_CURRENT];

    episode->rate = excess / (is_spike ? seconds : contrast->seconds[SIDE_CURRENT]);
    episode->excess = search->history->is_heap ? episode->rate : episode->rate * seconds;
    episode->rise = whole[SIDE_BASE].weight > 0 && usual > 0 ? episode->rate / usual : INFINITY;
}

/* Whether it belongs to a known episode: as what is left after that one's excess was taken out evenly, or as
 * the next stage of its rollout. */
static bool is_already_reported(const struct search *search, const struct episode *episode)
{
    int64_t near = span_length(search->history->span) / 50;

    VECTOR_FOREACH(known, &search->findings->episodes) {
        bool is_together =
            overlap(known->span, episode->span) && known->kind == episode->kind &&
            (llabs(known->span.since - episode->span.since) <= near || overlap(known->start, episode->start));

        if (is_together && (episodes_share_path(known, episode) || episode->rate < known->rate / 4))
            return true;
    }
    return false;
}

static void report(struct search *search, struct episode *episode)
{
    const struct workload *workload = search->workload;
    const struct history *history = search->history;

    /* A program fills its heap as it starts. */
    bool is_warming_up = history->is_heap && episode->kind == EPISODE_STEP &&
                         episode->span.since < workload->seen.since + span_length(history->span) / 4;

    if (is_warming_up || episode_is_daily_swing(episode) || is_already_reported(search, episode))
        episode_free(episode);
    else
        vector_push(&search->findings->episodes, *episode);
}

static double choose_scale(const struct search *search, const struct contrast *contrast,
                           const struct rise *rise, bool is_spike)
{
    if (rise->curve == 0)
        return contrast->scale;

    /* What takes all of a thread's time for a while takes it from the rest, which is no drop in the load. */
    double common = contrast_common_factor(contrast);
    return is_spike || search->history->has_waits || !watch_shows_share(&search->watch, rise->curve)
               ? fmax(common, contrast->scale)
               : common;
}

static bool is_large_enough(const struct contrast *contrast, const struct culprit *culprit,
                            const struct rise *rise)
{
    double excess = contrast_excess(contrast, culprit->sides);
    double whole = contrast->nodes.items[0].total.cost[SIDE_CURRENT].weight;
    double by_curve = rise->excess * contrast->seconds[SIDE_CURRENT] /
                      history_seconds_in(contrast->watch->history,
                                         history_span_of(contrast->watch->history, rise->current));

    return excess >= 0.8 * LEAST_RISE * (whole - excess) && excess >= 0.4 * fmin(by_curve, whole) &&
           contrast_significance(contrast, culprit->sides) >= 3;
}

/* Returns whether the rise needs no episode, because its cost has only moved from another function. *ret then
 * says whether functions were renamed. */
static bool follow_move(struct search *search, const struct contrast *contrast, const struct culprit *culprit,
                        const struct episode *episode, enum outcome *ret)
{
    *ret = OUTCOME_NOTHING;
    if (!renames_may_explain(contrast, culprit))
        return renames_are_crossed(contrast, culprit);

    if (!episode->restart && renames_end_start_up(contrast))
        return true;

    /* A thread that is stuck has also left one function for another. */
    if (search->history->has_waits && !episode->restart)
        return false;
    *ret = renames_apply(contrast, episode->span.since, search->findings) ? OUTCOME_CHANGED : OUTCOME_NOTHING;
    if (*ret == OUTCOME_CHANGED)
        return true;
    if (search->history->has_waits || !renames_is_rearranged(contrast, culprit))
        return false;

    struct move move = {episode->span.since, episode->thread, NULL,
                        search->names->all.items[contrast_name(contrast, culprit->named)].text};
    VECTOR_FOREACH(known, &search->findings->moves)
        if (known->to == move.to)
            return true;
    vector_push(&search->findings->moves, move);
    return true;
}

static enum outcome examine(struct search *search, const struct rise *rise, bool is_spike)
{
    CLEANUP(contrast_free) struct contrast contrast = {0};
    bool is_share = watch_shows_share(&search->watch, rise->curve);
    struct culprit culprit;
    enum outcome outcome;

    search->examinations++;
    contrast_create(&search->watch, search->names, search->workload,
                    search->watch.parts.items[rise->curve].part, rise, search->hidden, &contrast);
    if (contrast.scale <= 0 || !contrast.threads[SIDE_CURRENT])
        return OUTCOME_NOTHING;
    contrast.scale = choose_scale(search, &contrast, rise, is_spike);
    if (!culprit_find(&contrast, &culprit) || !is_large_enough(&contrast, &culprit, rise))
        return OUTCOME_NOTHING;

    const struct sides *whole = &contrast.nodes.items[0].total;
    struct edges edges = edges_find(&contrast, rise, is_share, is_spike);
    struct episode episode = start_episode(search, &contrast, rise, edges, is_spike);
    bool is_alike = culprit_looks_like_load(&contrast, &culprit);
    bool wakes = whole->cost[SIDE_CURRENT].weight * contrast.seconds[SIDE_BASE] >
                 AWAKENING * whole->cost[SIDE_BASE].weight * contrast.seconds[SIDE_CURRENT];

    bool is_new = !episode.base_thread || (wakes && is_alike);
    if (!is_new && episode.span.since < search->workload->seen.since + START_UP)
        return OUTCOME_NOTHING;
    if (is_new) {
        episode.cause = CAUSE_NEW;
        culprit = culprit_of_new_workload(&contrast);
    } else if (is_alike &&
               (rise->curve == 0 || culprit_is_everything(&contrast, &culprit) || !episode.restart)) {
        episode.cause = CAUSE_LOAD;
        if (rise->curve > 0) /* that is for the curve of the whole to tell */
            return OUTCOME_NOTHING;
        culprit = (struct culprit){.sides = whole};
    } else if (!is_spike && follow_move(search, &contrast, &culprit, &episode, &outcome)) {
        return outcome;
    } else if (!is_spike && is_share && is_mere_remainder(search, rise)) {
        return OUTCOME_NOTHING;
    }
    if (!is_spike && is_mere_drift(search, rise, &episode))
        return OUTCOME_NOTHING;

    measure(search, &contrast, contrast_excess(&contrast, culprit.sides), is_spike, &episode);
    culprit_describe(&contrast, &culprit, &episode);
    if (!is_spike)
        culprit_explain_away(&contrast, &culprit, edges.since, edges.until);
    report(search, &episode);
    return OUTCOME_CHANGED;
}

static void scan_curves(struct search *search, bool for_spikes)
{
    struct floors floors = floors_for(search, for_spikes);

    search->rises.count = 0;
    for (size_t part = 0; part < search->watch.parts.count; part++) {
        size_t first = search->rises.count;
        double strength = 0;

        watch_draw(&search->watch, part, VIEW_BEST, search->hidden, &search->curve);
        if (!for_spikes)
            curve_adjust_for_season(&search->curve);
        (for_spikes ? spikes_find : steps_find)(&search->curve, &floors, &search->rises);

        /* A curve's steps all get one strength, so that they sort together and the latest is taken out first.
         * So do its recurring spikes. */
        for (size_t i = first; i < search->rises.count; i++)
            if (!for_spikes || search->rises.items[i].pattern != PATTERN_ONCE)
                strength = fmax(strength, search->rises.items[i].strength);
        for (size_t i = first; i < search->rises.count; i++) {
            struct rise *rise = &search->rises.items[i];

            rise->curve = part;
            if (!for_spikes || rise->pattern != PATTERN_ONCE)
                rise->strength = 1.5 * strength;
        }
    }
}

static int compare_spikes(const void *left, const void *right)
{
    const struct rise *a = left, *b = right;

    return COMPARE(b->strength, a->strength) ?: COMPARE(a->curve, b->curve) ?: COMPARE(b->bins.first, a->bins.first);
}

/* A new function comes first, as it may be an old one renamed. The whole is last, as its load blurs the
 * start. */
static int compare_steps(const void *left, const void *right)
{
    const struct rise *a = left, *b = right;

    return COMPARE(a->curve == 0, b->curve == 0) ?: COMPARE(b->factor > 10, a->factor > 10) ?: compare_spikes(a, b);
}

static bool is_accounted_for(const struct search *search, const struct rise *rise)
{
    size_t hidden = 0;
    double usual = 0;

    for (size_t bin = rise->bins.first; bin < rise->bins.end; bin++) {
        hidden += search->hidden[bin];
        usual += search->usual[bin];
    }
    return 3 * hidden >= rise->bins.end - rise->bins.first || rise->excess <= 2 * usual;
}

static void set_aside(struct search *search, const struct rise *rise)
{
    size_t first = rise->bins.first - (rise->bins.first > 0),
           end = MIN(rise->bins.end + 1, search->history->bins.count);

    if (rise->pattern != PATTERN_USUAL)
        memset(search->hidden + first, true, end - first);
    for (size_t bin = rise->bins.first; rise->pattern == PATTERN_USUAL && bin < rise->bins.end; bin++)
        search->usual[bin] = rise->excess / (double)(rise->bins.end - rise->bins.first);
}

/* A spike that reaches the end of the history may be the last part of a step. Those are looked at in a second
 * call, with at_end, once the steps have been taken out. */
static void search_spikes(struct search *search, bool at_end)
{
    bool is_bursty = false;

    scan_curves(search, true);
    vector_sort(&search->rises, compare_spikes);
    VECTOR_FOREACH(rise, &search->rises) {
        if (is_accounted_for(search, rise) || at_end != (rise->goes_on && rise->pattern == PATTERN_ONCE))
            continue;
        is_bursty |= rise->pattern == PATTERN_USUAL;
        if (rise->pattern == PATTERN_USUAL || rise->pattern == PATTERN_EARLIER ||
            (search->examinations < MOST_EXAMINATIONS / 2 &&
             examine(search, rise, true) == OUTCOME_CHANGED) ||
            rise->pattern == PATTERN_DAILY)
            set_aside(search, rise);
    }
    if (is_bursty)
        vector_push(&search->findings->bursty, search->workload->thread);
}

/* Over some hours, the daily swing of the load is as large as a spike, until it is allowed for. That would
 * have hidden the daily spikes, so it comes after them. */
static void search_slow_spikes(struct search *search)
{
    struct floors floors = floors_for(search, true);

    watch_draw(&search->watch, 0, VIEW_BEST, search->hidden, &search->curve);
    curve_adjust_for_season(&search->curve);
    search->rises.count = 0;
    if (search->curve.is_seasonal)
        spikes_find(&search->curve, &floors, &search->rises);
    VECTOR_FOREACH(rise, &search->rises)
        if (rise->pattern == PATTERN_ONCE && !rise->goes_on && rise->factor < 2 * AWAKENING &&
            !is_accounted_for(search, rise) &&
            span_length(history_span_of(search->history, rise->bins)) >= HOUR / 2 &&
            examine(search, rise, true) == OUTCOME_CHANGED)
            set_aside(search, rise);
}

static bool is_dismissed(const struct search *search, const struct rise *rise)
{
    struct part part = search->watch.parts.items[rise->curve].part;

    VECTOR_FOREACH(dismissal, &search->dismissals)
        if (dismissal->part.name == part.name && dismissal->part.is_innermost == part.is_innermost &&
            dismissal->bin <= rise->bins.first + rise->doubt &&
            rise->bins.first <= dismissal->bin + rise->doubt)
            return true;
    return false;
}

static void rebuild_watch(struct search *search)
{
    watch_free(&search->watch);
    watch_create(search->history, search->names, search->workload, &search->watch);
}

/* Returns whether the data has changed. */
static bool take_out_a_step(struct search *search)
{
    scan_curves(search, false);
    vector_sort(&search->rises, compare_steps);
    VECTOR_FOREACH(rise, &search->rises) {
        if (is_dismissed(search, rise) || search->examinations >= MOST_EXAMINATIONS)
            continue;

        size_t moves = search->findings->moves.count;
        enum outcome outcome = examine(search, rise, false);
        if (outcome == OUTCOME_NOTHING || search->findings->moves.count == moves)
            vector_push(&search->dismissals,
                        (struct dismissal){search->watch.parts.items[rise->curve].part, rise->bins.first});
        if (outcome == OUTCOME_CHANGED)
            return true;
    }
    return false;
}

/* Finds the smallest step that would show in three of four of the workload's curves. */
static void measure_sensitivity(struct search *search)
{
    struct floors floors = floors_for(search, false);
    size_t count = search->watch.parts.count, stride = count / 32 + 1, measured = 0;
    AUTO_FREE double *least = xcalloc(count, sizeof(double));

    for (size_t part = count > 1; part < count; part += stride) {
        watch_draw(&search->watch, part, VIEW_BEST, search->hidden, &search->curve);
        curve_adjust_for_season(&search->curve);
        least[measured++] = fmin(steps_least_visible(&search->curve, &floors), 1e6);
    }

    double rise = quantile(least, measured, 0.75);
    if (rise < 100)
        vector_push(&search->findings->sensitivities,
                    (struct sensitivity){search->workload->thread, rise,
                                         rise * search->workload->weight / search->history->seconds});
}

static bool reaches_end(const rise_vector *rises)
{
    VECTOR_FOREACH(rise, rises)
        if (rise->goes_on && rise->pattern == PATTERN_ONCE)
            return true;
    return false;
}

void search_workload(struct history *history, struct names *names, size_t workload, struct findings *findings)
{
    CLEANUP(search_free)
    struct search search = {
        .history = history,
        .names = names,
        .index = workload,
        .workload = &history->workloads.items[workload],
        .findings = findings,
        .hidden = xcalloc(history->bins.count, sizeof(bool)),
        .usual = xcalloc(history->bins.count, sizeof(double)),
    };

    if (search.workload->hits.count < FEWEST_HITS || history->seconds <= 0)
        return;
    rebuild_watch(&search);
    search_spikes(&search, false);

    bool has_open_spike = reaches_end(&search.rises);
    search_slow_spikes(&search);
    for (size_t round = 0; round < MOST_ROUNDS && take_out_a_step(&search); round++)
        rebuild_watch(&search);
    if (has_open_spike)
        search_spikes(&search, true);
    if (workload < MOST_SENSITIVITIES && !history->is_heap)
        measure_sensitivity(&search);
}
