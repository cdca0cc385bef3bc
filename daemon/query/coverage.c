#include "query/coverage.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "base/time_text.h"
#include "model/event.h"
#include "model/problem.h"
#include "query/filter.h"
#include "segment/folder.h"

#define MAX_HOSTS_LISTED 5

/* One segment's part of the span. */
struct stretch {
    struct span span;
    const struct segment_entry *entry;
    struct segment loaded; /* its labels and losses, if they are needed and it is a file */
};

struct measuring {
    const struct coverage_request *request;
    VECTOR(struct stretch) stretches;
    VECTOR(const char *) causes;
    loss_vector losses;
    string_vector *notes;
};

static void measuring_free(struct measuring *measuring)
{
    VECTOR_FOREACH(stretch, &measuring->stretches)
        segment_free(&stretch->loaded);
    vector_free(&measuring->stretches);
    vector_free(&measuring->causes);
    vector_free(&measuring->losses);
}

static const struct segment *head_of(const struct stretch *stretch)
{
    return stretch->entry->in_memory ?: &stretch->loaded;
}

static bool takes_part(const struct coverage_request *request, const struct segment_entry *entry)
{
    if (entry->trouble || (request->event && !segment_covers_event(&entry->info, request->event)))
        return false;
    VECTOR_FOREACH(run, request->runs)
        if (*run == entry->info.run)
            return true;
    return entry->info.run == 0 && !request->only_runs;
}

static void find_stretches(struct measuring *measuring)
{
    const struct coverage_request *request = measuring->request;

    VECTOR_FOREACH(entry, request->segments) {
        struct span whole = entry->info.has_coverage ? span_covered(entry) : span_sampled(entry);
        struct stretch stretch = {.span = span_intersect(whole, request->span), .entry = entry};
        struct error ignored;

        if (span_length(stretch.span) == 0 || !takes_part(request, entry))
            continue;
        if (!entry->in_memory && (entry->info.lost > 0 || request->selection->labels.count > 0))
            (void)segment_load(entry->stem, &(struct segment_query){0}, &stretch.loaded, &ignored);
        vector_push(&measuring->stretches, stretch);
    }
}

/* A daemon without a label that was asked for was not sampling for this selection. If no daemon has such a
 * label at all, it is one of threads, says nothing about the time, and the result is false. */
static bool keep_labelled(struct measuring *measuring, const struct param *wanted)
{
    bool is_of_daemons = false;
    size_t kept = 0;

    VECTOR_FOREACH(stretch, &measuring->stretches)
        is_of_daemons |= filter_daemon_label(head_of(stretch), wanted->name) != NULL;
    if (!is_of_daemons)
        return false;
    VECTOR_FOREACH(stretch, &measuring->stretches) {
        const char *value = filter_daemon_label(head_of(stretch), wanted->name);

        if (value && text_equal(value, wanted->value))
            measuring->stretches.items[kept++] = *stretch;
        else
            segment_free(&stretch->loaded);
    }
    measuring->stretches.count = kept;
    return true;
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(((const struct stretch *)a)->span.since, ((const struct stretch *)b)->span.since);
}

static int compare_hosts(const void *a, const void *b)
{
    return strcmp(((const struct stretch *)a)->entry->info.host,
                  ((const struct stretch *)b)->entry->info.host)
               ?: compare_times(a, b);
}

/* When a host's clock is set back, or counts from boot, the same time of day passes twice. */
static bool are_different_moments(const struct segment_entry *a, const struct segment_entry *b)
{
    return a->info.has_wall_clock ? text_equal(a->info.host, b->info.host) && !span_have_one_clock(a, b)
                                  : a->info.run != b->info.run;
}

/* The time that some stretches cover together. They are in order of time. gaps may be NULL. */
static int64_t add_up(const struct stretch *stretches, size_t count, struct span span, span_vector *gaps)
{
    const struct segment_entry *furthest = NULL;
    int64_t covered = 0, reached = span.since;

    for (size_t i = 0; i < count; i++) {
        const struct stretch *stretch = &stretches[i];
        struct span part = stretch->span;

        if (gaps && part.since > reached)
            vector_push(gaps, (struct span){reached, part.since});
        if (furthest && !are_different_moments(furthest, stretch->entry))
            part.since = MAX(part.since, reached);
        covered += MIN(span_length(part), INT64_MAX - covered);
        if (part.until > reached) {
            reached = part.until;
            furthest = stretch->entry;
        }
    }
    if (gaps && reached < span.until)
        vector_push(gaps, (struct span){reached, span.until});
    return covered;
}

/* A reload takes some hundredths of a second, which is not worth a sentence in an hour's answer. */
static bool is_worth_a_note(int64_t missing, int64_t whole)
{
    return missing >= SECOND || (missing >= 10 * MILLISECOND && missing >= whole / 100);
}

static void note_gaps(const struct measuring *measuring, const struct coverage *coverage)
{
    int64_t whole = span_length(measuring->request->span), missing = 0;
    struct span longest = {0};

    VECTOR_FOREACH(gap, &coverage->gaps) {
        missing += span_length(*gap);
        longest = span_length(*gap) > span_length(longest) ? *gap : longest;
    }
    if (!is_worth_a_note(missing, whole))
        return;

    AUTO_FREE char *which = coverage->gaps.count == 1
                                ? xstrdup("a gap")
                                : xasprintf("%zu gaps, the longest", coverage->gaps.count);
    vector_push(measuring->notes,
                xasprintf("not sampling for %s of %s (%s from %s to %s); rates are of the %s covered",
                          format_duration(missing).text, format_duration(whole).text, which,
                          format_time(longest.since).text, format_time(longest.until).text,
                          format_duration(coverage->covered).text));
}

static void note_hosts(struct measuring *measuring, const struct coverage *coverage)
{
    const struct stretch *stretches = measuring->stretches.items;
    CLEANUP(buffer_free) struct buffer list = {0};
    size_t hosts = 0, short_hosts = 0;

    vector_sort(&measuring->stretches, compare_hosts);
    for (size_t first = 0, end = 0; first < measuring->stretches.count; first = end, hosts++) {
        const char *host = stretches[first].entry->info.host;

        while (end < measuring->stretches.count && text_equal(stretches[end].entry->info.host, host))
            end++;

        int64_t missing =
            coverage->covered - add_up(stretches + first, end - first, measuring->request->span, NULL);
        if (is_worth_a_note(missing, coverage->covered) && short_hosts++ < MAX_HOSTS_LISTED)
            buffer_printf(&list, "%s%.64s for %s", list.size > 0 ? ", " : "", host,
                          format_duration(missing).text);
    }
    if (short_hosts > 0)
        vector_push(measuring->notes,
                    xasprintf("%zu of %zu hosts were not sampling while others were (%s%s), so rates are too "
                              "low for them",
                              short_hosts, hosts, buffer_text(&list),
                              short_hosts > MAX_HOSTS_LISTED ? ", ..." : ""));
}

static bool is_loss_of(const struct loss_row *loss, const char *event)
{
    return !event || (*loss->event ? text_equal(loss->event, event) : !text_equal(event, HEAP_EVENT_NAME));
}

static void add_cause(struct measuring *measuring, const char *cause)
{
    VECTOR_FOREACH(known, &measuring->causes)
        if (text_equal(*known, cause))
            return;
    if (measuring->causes.count < PROBLEM_COUNT)
        vector_push(&measuring->causes, cause);
}

struct span coverage_span_of_loss(const struct segment_entry *entry, const struct loss_row *loss)
{
    struct span covered = span_covered(entry);
    int64_t offset = entry->info.wall_offset;
    int64_t since = MIN(MAX(loss->first_time + offset, covered.since), covered.until - 1);

    return (struct span){since, MIN(MAX(loss->last_time + offset, since), covered.until - 1) + 1};
}

static double count_losses(struct measuring *measuring, const struct stretch *stretch)
{
    double lost = 0;

    VECTOR_FOREACH(loss, &head_of(stretch)->losses) {
        struct span span = coverage_span_of_loss(stretch->entry, loss);
        int64_t within = span_length(span_intersect(span, stretch->span));

        if (within > 0 && is_loss_of(loss, measuring->request->event)) {
            lost += (double)loss->count * ((double)within / (double)span_length(span));
            add_cause(measuring, loss->cause);
            vector_push(&measuring->losses, (struct lost_samples){span, (double)loss->count});
        }
    }
    return lost;
}

static void note_losses(const struct measuring *measuring, uint64_t lost)
{
    CLEANUP(buffer_free) struct buffer causes = {0};

    if (lost == 0)
        return;
    VECTOR_FOREACH(cause, &measuring->causes)
        buffer_printf(&causes, "%s%.32s", causes.size > 0 ? ", " : "", *cause);

    enum problem sole = problem_from_name(buffer_text(&causes));
    vector_push(measuring->notes,
                xasprintf("warning: %" PRIu64
                          " sample%s lost in this time (%s), so totals and rates may be too low; %s",
                          lost, lost == 1 ? " was" : "s were", buffer_text(&causes),
                          sole ? problem_describe(sole)->remedy : "`perfconvctl status` has the remedies"));
}

void coverage_measure(const struct coverage_request *request, struct coverage *ret, string_vector *notes)
{
    CLEANUP(measuring_free) struct measuring measuring = {.request = request, .notes = notes};
    bool known = true, has_times = true, has_own_labels = false;
    double lost = 0;

    *ret = (struct coverage){0};
    find_stretches(&measuring);
    VECTOR_FOREACH(label, &request->selection->labels)
        has_own_labels |= !keep_labelled(&measuring, label);
    VECTOR_FOREACH(stretch, &measuring.stretches) {
        known &= stretch->entry->info.has_coverage != 0;
        has_times &= stretch->entry->info.has_times != 0;
        lost += count_losses(&measuring, stretch);
    }
    uint64_t lost_samples = (uint64_t)MIN(round(lost), 0x1p62);
    note_losses(&measuring, lost_samples);
    if (!known && has_times)
        vector_push(notes, xstrdup("coverage is unknown: samples written in store format 1 do not say when "
                                   "sampling was on, or what was lost; rates assume that it was always on"));
    if (!known)
        return;

    vector_sort(&measuring.stretches, compare_times);
    *ret = (struct coverage){.known = true, .lost = lost_samples, .has_own_labels = has_own_labels};
    ret->losses = measuring.losses;
    measuring.losses = (loss_vector){0};
    ret->covered = add_up(measuring.stretches.items, measuring.stretches.count, request->span, &ret->gaps);
    VECTOR_FOREACH(stretch, &measuring.stretches)
        vector_push(&ret->segments, (uint32_t)(stretch->entry - request->segments->items));
    if (!request->only_runs) {
        note_gaps(&measuring, ret);
        note_hosts(&measuring, ret);
    }
}

void coverage_free(struct coverage *coverage)
{
    vector_free(&coverage->gaps);
    vector_free(&coverage->losses);
    vector_free(&coverage->segments);
    *coverage = (struct coverage){0};
}
