#include "query/explain/history.h"

#include <math.h>

#include "query/explain/gather.h"
#include "query/explain/workloads.h"

#define MOST_BINS 2400

/* No sample at all, in a time that would usually have so many, is taken for a gap. */
#define SAMPLES_OF_A_SILENCE 12
#define LOSSY_SHARE 0.1

void history_free(struct history *history)
{
    VECTOR_FOREACH(workload, &history->workloads)
        workload_free(workload);
    vector_free(&history->workloads);
    vector_free(&history->bins);
    vector_free(&history->threads);
    call_tree_free(&history->calls);
    vector_free(&history->functions);
    history_return(history);
    for (size_t i = 0; i < CREW_MOST; i++)
        cursor_close(history->slices[i]);
}

struct history history_lend(const struct history *history)
{
    struct history lent = *history;

    lent.folds = lent.folded = lent.path = (u32_vector){0};
    return lent;
}

void history_return(struct history *lent)
{
    vector_free(&lent->folds);
    vector_free(&lent->folded);
    vector_free(&lent->path);
}

int64_t history_choose_width(int64_t duration, size_t most_bins, int64_t resolution)
{
    static const int64_t widths[] = {SECOND / 10, SECOND / 5,  SECOND / 2,  SECOND,      2 * SECOND,
                                     5 * SECOND,  10 * SECOND, 15 * SECOND, 30 * SECOND, MINUTE,
                                     2 * MINUTE,  5 * MINUTE,  10 * MINUTE, 15 * MINUTE, 20 * MINUTE,
                                     30 * MINUTE, HOUR};
    int64_t least = duration / (int64_t)most_bins + 1, step = resolution ?: HOUR;

    for (size_t i = 0; i < ARRAY_SIZE(widths); i++)
        if (widths[i] >= least && widths[i] % MAX(resolution, 1) == 0)
            return widths[i];
    return ((least - 1) / step + 1) * step;
}

int64_t history_time_of_tick(const struct history *history, uint64_t tick)
{
    __int128_t time = history->start + (__int128_t)tick * history->width / TICKS_PER_BIN;

    return (int64_t)MIN(MAX(time, history->span.since), history->span.until);
}

uint32_t history_tick_of_time(const struct history *history, int64_t time)
{
    int64_t offset = MAX(MIN(time, history->span.until - 1), history->span.since) - history->start;
    uint32_t within = (uint32_t)((double)(offset % history->width) / (double)history->width * TICKS_PER_BIN);

    return (uint32_t)(offset / history->width) * TICKS_PER_BIN + MIN(within, TICKS_PER_BIN - 1);
}

static struct bins bins_touching(const struct history *history, struct span span)
{
    if (span_length(span_intersect(span, history->span)) == 0)
        return (struct bins){0};
    return (struct bins){history_tick_of_time(history, span.since) / TICKS_PER_BIN,
                         history_tick_of_time(history, span.until - 1) / TICKS_PER_BIN + 1};
}

static double seconds_within(const struct history *history, size_t bin, struct span span)
{
    return (double)span_length(span_intersect(span, history_span_of(history, (struct bins){bin, bin + 1}))) /
           SECOND;
}

double history_seconds_in(const struct history *history, struct span span)
{
    struct bins bins = bins_touching(history, span);
    double seconds = 0;

    for (size_t bin = bins.first; bin < bins.end; bin++)
        seconds += fmin(history->bins.items[bin].seconds, seconds_within(history, bin, span));
    return seconds;
}

uint32_t history_fold(struct history *history, uint32_t stack, function_step step, void *context)
{
    uint32_t *folds = history->folds.items; /* a value + 1 */
    uint32_t node = stack;

    for (; node > 0 && folds[node] == 0; node = call_tree_parent(&history->calls, node))
        vector_push(&history->path, node);

    uint32_t value = node > 0 ? folds[node] - 1 : 0;
    while (history->path.count > 0) {
        node = history->path.items[--history->path.count];
        value = step(context, value, call_tree_label(&history->calls, node));
        folds[node] = value + 1;
        vector_push(&history->folded, node);
    }
    return value;
}

void history_forget_folds(struct history *history)
{
    VECTOR_FOREACH(node, &history->folded)
        history->folds.items[*node] = 0;
    history->folded.count = 0;
    vector_at(&history->folds, call_tree_count(&history->calls));
}

static void leave_out(struct history *history, struct span gap)
{
    struct bins bins = bins_touching(history, gap);

    for (size_t bin = bins.first; bin < bins.end; bin++)
        history->bins.items[bin].seconds -= seconds_within(history, bin, gap);
}

/* A bin without samples gets the coarser grain of those on either side. */
static void measure_grains(struct history *history)
{
    struct bin *bins = history->bins.items;
    double grain = 0;

    for (size_t i = 0; i < history->bins.count; i++)
        bins[i].grain = grain = bins[i].all.weight > 0 ? bins[i].all.variance / bins[i].all.weight : grain;
    for (size_t i = history->bins.count; i-- > 0;) {
        grain = bins[i].all.weight > 0 ? bins[i].grain : grain;
        bins[i].grain = fmax(bins[i].grain, grain);
    }
}

/* Format 1 and imports do not record their gaps. In a selection that is seldom silent, silence is one. */
static void leave_out_silences(struct history *history, const span_vector *silences, bool is_filtered)
{
    const struct coverage *coverage = &cursor_survey(history->cursor)->coverage;
    double weight = 0, busy_bins = 0;

    VECTOR_FOREACH(bin, &history->bins) {
        weight += bin->all.weight;
        busy_bins += bin->all.weight > 0;
    }
    if (2 * busy_bins < (double)history->bins.count && (coverage->known || is_filtered))
        return;
    VECTOR_FOREACH(silence, silences) {
        const struct bin *bin = &history->bins.items[bins_touching(history, *silence).first];
        double expected = weight / busy_bins * (double)span_length(*silence) / (double)history->width;

        if (expected < SAMPLES_OF_A_SILENCE * bin->grain ||
            (silence->since == history->span.since && coverage->known))
            continue;
        leave_out(history, *silence);
        VECTOR_FOREACH(gap, &coverage->gaps) { /* which have been left out already */
            struct span both = span_intersect(*gap, *silence);
            struct bins bins = bins_touching(history, both);

            for (size_t i = bins.first; i < bins.end; i++)
                history->bins.items[i].seconds += seconds_within(history, i, both);
        }
    }
}

static void mark_losses(struct history *history, const struct coverage *coverage)
{
    AUTO_FREE double *lost = xcalloc(history->bins.count, sizeof(double));

    VECTOR_FOREACH(loss, &coverage->losses) {
        struct bins bins = bins_touching(history, loss->span);

        for (size_t bin = bins.first; bin < bins.end; bin++) {
            lost[bin] += loss->count * seconds_within(history, bin, loss->span) * SECOND /
                         (double)span_length(loss->span);
            history->bins.items[bin].is_lossy =
                lost[bin] > LOSSY_SHARE * history->bins.items[bin].all.samples;
        }
    }
}

static void measure_bins(struct history *history, const span_vector *silences)
{
    const struct coverage *coverage = &cursor_survey(history->cursor)->coverage;
    const struct selection *selection = cursor_selection(history->cursor);

    measure_grains(history);
    for (size_t bin = 0; bin < history->bins.count; bin++)
        history->bins.items[bin].seconds = seconds_within(history, bin, history->span);
    VECTOR_FOREACH(gap, &coverage->gaps)
        leave_out(history, *gap);
    if (!history->is_heap) {
        leave_out_silences(history, silences,
                           selection_has_filters(selection) || selection->labels.count > 0);
        mark_losses(history, coverage);
    }
    VECTOR_FOREACH(bin, &history->bins) {
        /* A sliver has too few samples for a rate, and its edges are not known well enough. */
        if (bin->seconds < 0.1 * (double)history->width / SECOND)
            bin->seconds = 0;
        history->seconds += bin->seconds;
    }
}

int history_read(struct cursor *cursor, const struct history_source *source, struct history *ret,
                 struct error *error)
{
    const struct survey *survey = cursor_survey(cursor);
    const struct stored_event *event = survey->events[0];
    span_vector silences;

    *ret = (struct history){
        .cursor = cursor,
        .event = event,
        .is_heap = event->kind == EVENT_HEAP && source->step == 0,
        .has_waits = event_has_waits(event),
        .span = {survey->since, survey->until},
    };
    ret->width = source->step ?: history_choose_width(span_length(ret->span), MOST_BINS, survey->resolution);
    ret->start = survey->since - (survey->since % ret->width + ret->width) % ret->width;
    vector_at(&ret->bins, (size_t)((survey->until - 1 - ret->start) / ret->width));

    int r = gather_samples(ret, source, &silences, error);
    if (r >= 0) {
        measure_bins(ret, &silences);
        workloads_rank(ret);
    }
    vector_free(&silences);
    return r;
}
