#include "fleet/fleet_coverage.h"

#include <math.h>

#include "fleet/outbox.h"

/* A gap of less than a hundredth is lost in the noise of sampling. A host that was sampling for less than a
 * tenth of its time says too little about the rest. */
#define LEAST_FACTOR 1.01
#define GREATEST_FACTOR 10.0

/* This keeps a query well within the 256 KiB that a server takes. */
#define MAX_SCALINGS 3000

/* The time of one host, for one event. */
struct host_time {
    span_vector covered, gaps; /* in order, and apart */
    int64_t expected_until;    /* it may well be sampling until then, without having said so yet */
    bool known;
};

struct measuring {
    const struct recorders *recorders;
    struct fleet_question *question;
    struct fleet_coverage *coverage;
    bool rates;
    struct key_table unknown, scaled, too_low, partial; /* hosts, for the notes */
};

static void host_time_free(struct host_time *time)
{
    vector_free(&time->covered);
    vector_free(&time->gaps);
}

/* Joins the span to the last one if they touch. It must not begin before that one. */
static void append_span(span_vector *spans, struct span span)
{
    struct span *last = spans->count > 0 ? &spans->items[spans->count - 1] : NULL;

    if (span_length(span) == 0)
        return;
    if (last && span.since <= last->until)
        last->until = MAX(last->until, span.until);
    else
        vector_push(spans, span);
}

static int compare_spans(const void *a, const void *b)
{
    return COMPARE(((const struct span *)a)->since, ((const struct span *)b)->since);
}

static void join_spans(span_vector *spans)
{
    span_vector joined = {0};

    vector_sort(spans, compare_spans);
    VECTOR_FOREACH(span, spans)
        append_span(&joined, *span);
    vector_free(spans);
    *spans = joined;
}

static int64_t time_within(const span_vector *spans, struct span limits)
{
    int64_t time = 0;

    for (size_t i = VECTOR_PARTITION(spans, span, span->until <= limits.since);
         i < spans->count && spans->items[i].since < limits.until; i++)
        time += span_length(span_intersect(spans->items[i], limits));
    return time;
}

static int64_t time_in_both(const span_vector *few, const span_vector *many)
{
    int64_t time = 0;

    VECTOR_FOREACH(span, few)
        time += time_within(many, *span);
    return time;
}

/* A window is selected if its start is. */
static struct span selected_windows(const struct selection *selection, int64_t window)
{
    int64_t since = MAX(selection->since, 0), until = MIN(MAX(selection->until, 0), UINT32_MAX * SECOND);

    return (struct span){outbox_window_start(MIN(since, until) + window - 1, window),
                         outbox_window_start(until + window - 1, window)};
}

/* Takes the first of the contributions of a host and event. The time in which the host had other labels than
 * those selected is neither covered nor a gap, and nor is any time next to a stretch that was not reported.
 */
static struct host_time measure_host(const struct measuring *measuring, const struct contribution *first)
{
    const struct recorders *recorders = measuring->recorders;
    const struct stretch *all = recorders->stretches.items, *furthest = NULL;
    struct host_time time = {.known = true};
    enum label_match least = LABELS_MATCH;

    for (size_t i = 0, count = recorders_count_alike(recorders, first); i < count; i++) {
        least = MIN(least, first[i].stretch->labels);
        time.known &= first[i].stretch->known;
    }
    for (size_t i = VECTOR_PARTITION(&recorders->stretches, each, each->host < first->host);
         i < recorders->stretches.count && all[i].host == first->host; i++) {
        const struct stretch *stretch = &all[i];
        struct span windows = selected_windows(&measuring->question->selection, stretch->window);
        bool counts = stretch->labels >= least;
        struct segment_info info = {.covered_events = string_table_text(&recorders->texts, stretch->events)};

        if (!segment_covers_event(&info, string_table_text(&recorders->texts, first->event)))
            continue;
        if (counts)
            append_span(&time.covered, span_intersect(stretch->span, windows));
        if (counts && stretch->known && furthest && furthest->labels >= least && furthest->known)
            append_span(&time.gaps,
                        span_intersect((struct span){furthest->span.until, stretch->span.since}, windows));
        if (!furthest || stretch->span.until > furthest->span.until)
            furthest = stretch;
    }
    if (furthest && furthest->labels >= least && !furthest->ended)
        time.expected_until = furthest->span.until + coverage_longest_silence(furthest->window);
    return time;
}

/* Compares the time of a host with that of the fleet. */
static void judge_host(struct measuring *measuring, const struct contribution *first,
                       const span_vector *fleet)
{
    CLEANUP(host_time_free) struct host_time time = measure_host(measuring, first);
    double covered = (double)time_in_both(&time.covered, fleet),
           missed = (double)time_in_both(&time.gaps, fleet);
    double factor = covered > 0 ? (covered + missed) / covered : 1;

    if (!time.known)
        add_host(&measuring->unknown, first->host);
    if (first->is_heap || time.covered.count == 0)
        return;

    struct span unreported = {time.covered.items[time.covered.count - 1].until, time.expected_until};
    double present = covered + missed + (double)time_within(fleet, unreported);
    if (time.known && (double)time_within(fleet, measuring->coverage->covered) > present * LEAST_FACTOR)
        add_host(&measuring->partial, first->host);
    if (factor < LEAST_FACTOR)
        return;

    bool scales = measuring->rates && measuring->question->scalings.count < MAX_SCALINGS;
    if (scales) {
        vector_push(&measuring->question->scalings,
                    (struct scaling){first->id, MIN(factor, GREATEST_FACTOR)});
        add_host(&measuring->scaled, first->host);
    }
    if (!scales || factor > GREATEST_FACTOR)
        add_host(&measuring->too_low, first->host);
}

static void add_host_to_fleet(struct measuring *measuring, const struct contribution *first)
{
    CLEANUP(host_time_free) struct host_time time = measure_host(measuring, first);
    struct span windows = selected_windows(&measuring->question->selection, first->stretch->window);
    struct fleet_coverage *coverage = measuring->coverage;

    if (coverage->events.count == 0 ||
        coverage->events.items[coverage->events.count - 1].event != first->event)
        vector_push(&coverage->events, (struct covered_event){.event = first->event});
    VECTOR_FOREACH(span, &time.covered) {
        vector_push(&coverage->events.items[coverage->events.count - 1].spans, *span);
        coverage->covered = span_join(coverage->covered, *span);
    }
    coverage->known &= time.known;
    coverage->windows = span_join(coverage->windows, windows);
    coverage->is_still_arriving |= time.expected_until >= windows.until;
}

static void add_notes(const struct measuring *measuring, string_vector *notes)
{
    const struct recorders *recorders = measuring->recorders;

    if (*recorders->trouble.message)
        vector_push(notes, xasprintf("warning: cannot tell when the hosts were sampling: %s",
                                     recorders->trouble.message));
    else
        recorders_note_hosts(
            recorders, "no coverage has come from ", &measuring->unknown,
            " for some of these samples; release 0.1.0 ships none, and any other host says why in "
            "`perfconvctl status`",
            notes);
    recorders_note_hosts(recorders, "costs are estimates: those of ", &measuring->scaled,
                         " are scaled up, for gaps in which other hosts were sampling", notes);
    recorders_note_hosts(recorders, "warning: totals and rates are too low for ", &measuring->too_low,
                         ", because of gaps in which other hosts were sampling", notes);
    recorders_note_hosts(recorders, "only a part of the span has reports from ", &measuring->partial,
                         "; a host adds nothing to rates before it appears, or after it has gone", notes);
}

void fleet_coverage_measure(const struct recorders *recorders, bool rates, struct fleet_question *question,
                            struct fleet_coverage *ret, string_vector *notes)
{
    struct measuring measuring = {recorders,    question,     ret,          rates,
                                  KEY_TABLE(1), KEY_TABLE(1), KEY_TABLE(1), KEY_TABLE(1)};
    const struct contribution *all = recorders->contributions.items;
    size_t count = recorders->contributions.count;

    *ret = (struct fleet_coverage){recorders, .known = count > 0, .covered = NO_SPAN, .windows = NO_SPAN};
    for (size_t i = 0; i < count; i += recorders_count_alike(recorders, &all[i]))
        add_host_to_fleet(&measuring, &all[i]);
    ret->known &= span_length(ret->covered) > 0;

    /* Where some host's coverage is unknown, rates are of the whole span. */
    VECTOR_FOREACH(event, &ret->events) {
        if (!ret->known)
            vector_push(&event->spans, ret->covered);
        join_spans(&event->spans);
    }
    for (size_t i = 0, event = 0; i < count; i += recorders_count_alike(recorders, &all[i])) {
        event += ret->events.items[event].event != all[i].event;
        judge_host(&measuring, &all[i], &ret->events.items[event].spans);
    }
    add_notes(&measuring, notes);
    key_table_free(&measuring.unknown);
    key_table_free(&measuring.scaled);
    key_table_free(&measuring.too_low);
    key_table_free(&measuring.partial);
}

void fleet_coverage_free(struct fleet_coverage *coverage)
{
    VECTOR_FOREACH(event, &coverage->events)
        vector_free(&event->spans);
    vector_free(&coverage->events);
}

static void add_segment(const struct fleet_coverage *coverage, struct span span, segment_list *segments)
{
    CLEANUP(buffer_free) struct buffer events = {0};

    VECTOR_FOREACH(event, &coverage->events)
        if (time_within(&event->spans, span) > 0)
            buffer_printf(&events, "%s\n", string_table_text(&coverage->recorders->texts, event->event));
    if (events.size == 0)
        return;

    struct segment *segment = NEW(struct segment);
    segment->info = (struct segment_info){
        .id = 1,
        .has_wall_clock = 1,
        .has_times = 1,
        .has_coverage = 1,
        .covered_since = span.since,
        .covered_until = span.until,
        .covered_events = segment_text(segment, buffer_text(&events)),
    };

    struct segment_entry entry =
        segment_entry_copy(&(struct segment_entry){.stem = "of the fleet's coverage", .info = segment->info});
    entry.in_memory = segment;
    vector_push(segments, entry);
}

/* Into the first segment that does not end before it. What lies beyond the selection is left out in
 * proportion. */
static void add_loss(const struct fleet_coverage *coverage, struct loss_row loss,
                     const segment_list *segments)
{
    struct span whole = {loss.first_time, MAX(loss.first_time, loss.last_time) + 1};
    struct span part = span_intersect(whole, coverage->windows);
    size_t index = VECTOR_PARTITION(segments, each, each->info.covered_until <= part.since);
    struct segment *segment = segments->items[MIN(index, segments->count - 1)].in_memory;

    loss.count = llround((double)loss.count * (double)span_length(part) / (double)span_length(whole));
    loss.cause = segment_text(segment, loss.cause);
    loss.event = segment_text(segment, loss.event);
    if (loss.count > 0)
        vector_push(&segment->losses, loss);
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/* One for each stretch of time in which the same events were covered. */
void fleet_coverage_add_segments(const struct fleet_coverage *coverage, segment_list *segments)
{
    VECTOR(int64_t) ends = {0};
    segment_list added = {0};

    VECTOR_FOREACH(event, &coverage->events)
        VECTOR_FOREACH(span, &event->spans) {
            vector_push(&ends, span->since);
            vector_push(&ends, span->until);
        }
    vector_sort(&ends, compare_times);
    for (size_t i = 1; i < ends.count; i++)
        add_segment(coverage, (struct span){ends.items[i - 1], ends.items[i]}, &added);
    for (size_t i = 0; added.count > 0 && i < coverage->recorders->losses.count; i++)
        add_loss(coverage, coverage->recorders->losses.items[i], &added);
    VECTOR_FOREACH(entry, &added)
        vector_push(segments, *entry);
    vector_free(&added);
    vector_free(&ends);
}
