/* What a cursor knows before it reads a sample: the segments, events and span of its selection. */
#include <inttypes.h>

#include "base/time_text.h"
#include "model/wait.h"
#include "query/cursor_state.h"
#include "query/filter.h"
#include "query/no_match.h"
#include "query/span.h"
#include "segment/folder.h"

/* The survey keeps what it has decoded, as sums, until it holds this much memory. Later segments are decoded
 * again when they are read. */
#define MEMORY_FOR_SUMS ((int64_t)(32 * MIB))

static void count_time(struct cursor *cursor, struct stored_event *event, int64_t time)
{
    if (event->first_time == INT64_MAX)
        vector_push(&cursor->events, event);
    event->first_time = MIN(event->first_time, time);
    event->began = MIN(event->began, time);
    event->last_time = MAX(event->last_time, time);
}

static void count_sample(struct cursor *cursor, const struct sample *sample)
{
    struct stored_event *event = (struct stored_event *)sample->event;

    count_time(cursor, event, sample->time);
    event->began = MIN(event->began, wait_ending_at(sample->time, sample->duration, 0).since);
    if (sample->action != SAMPLE_TAKEN)
        return;
    event->samples += sample->count;
    event->weight += sample->weight;
}

struct source *cursor_add_source(struct cursor *cursor, const struct segment_entry *entry, int64_t first_time)
{
    struct survey *survey = &cursor->survey;

    vector_push(&cursor->sources, (struct source){.entry = entry, .first_time = first_time});
    if (entry->info.thinning > 0)
        cursor->thinned_until = MAX(cursor->thinned_until, entry->info.last_time + entry->info.wall_offset);
    survey->resolution = MAX(survey->resolution, entry->resolution);
    survey->has_times &= entry->info.has_times != 0;
    survey->has_wall_clock &= entry->info.has_wall_clock != 0;
    return &cursor->sources.items[cursor->sources.count - 1];
}

struct stored_event *cursor_event_of_summary(struct cursor *cursor, const struct segment_entry *entry,
                                             const struct summary *summary, const struct event_summary *sum)
{
    struct segment head = {.info = entry->info};

    VECTOR_FOREACH(event, &summary->events)
        vector_push(&head.events, event->row);

    const struct event_row *taken = filter_event(&cursor->selection, &head, &sum->row);
    vector_free(&head.events);
    return taken ? objects_event(cursor->objects, taken) : NULL;
}

bool cursor_load_summary(const struct cursor *cursor, const struct segment_entry *entry,
                         struct buffer *packed, struct summary *ret)
{
    CLEANUP(segment_free) struct segment segment = {0};
    struct error ignored;

    if (!entry->sealed || entry->in_memory || !span_takes_whole(&cursor->selection, entry) ||
        cursor->overlaps.items[entry - cursor->segments.items])
        return false;
    if (packed->size == 0 &&
        segment_load(entry->stem, &(struct segment_query){.summary = true}, &segment, &ignored) == 0 &&
        segment.summaries.count > 0)
        *packed = segment.summaries.items[--segment.summaries.count];
    return packed->size > 0 && summary_unpack(packed, ret);
}

/* A summary does not tell when its first wait began. With all threads, that is when the segment did. */
void cursor_count_summary(struct cursor *cursor, const struct segment_entry *entry,
                          struct stored_event *event, const struct event_summary *sum, int64_t began)
{
    count_time(cursor, event, sum->first_time);
    count_time(cursor, event, sum->last_time);
    if (sum->row.kind == EVENT_OFF_CPU && span_takes_whole(&cursor->selection, entry))
        began = span_sampled(entry).since;
    event->began = MIN(event->began, began);
    event->samples += sum->samples;
    event->weight += sum->weight;
}

static bool survey_summary(struct cursor *cursor, const struct segment_entry *entry)
{
    CLEANUP(buffer_free) struct buffer packed = {0};
    CLEANUP(summary_free) struct summary summary = {0};
    int64_t first_time = INT64_MAX;

    if (!cursor_load_summary(cursor, entry, &packed, &summary))
        return false;
    VECTOR_FOREACH(sum, &summary.events) {
        struct stored_event *event = cursor_event_of_summary(cursor, entry, &summary, sum);

        if (sum->first_time > sum->last_time || !event)
            continue;
        cursor_count_summary(cursor, entry, event, sum, INT64_MAX);
        first_time = MIN(first_time, sum->first_time);
    }
    if (first_time != INT64_MAX) {
        cursor_add_source(cursor, entry, first_time)->summary = packed;
        packed = (struct buffer){0};
    }
    return true;
}

void cursor_mark_labelled(struct cursor *cursor, const struct segment_entry *entry)
{
    *vector_at(&cursor->is_labelled, (size_t)(entry - cursor->segments.items)) = true;
}

static int survey_segment(struct cursor *cursor, const struct segment_entry *entry, struct error *error)
{
    CLEANUP(scan_closep) struct scan *scan = NULL;
    int64_t time, first_time = INT64_MAX;
    struct sample sample, earlier = {.time = cursor->selection.since, .action = SAMPLE_CARRIED};
    bool keeps_sums =
        cursor->needs.sums && memory_thread_balance() - cursor->memory_at_start < MEMORY_FOR_SUMS;
    bool keeps_stacks = keeps_sums && (cursor->needs.detail & DETAIL_STACKS);
    int r = cursor_open_scan(cursor, entry, keeps_stacks ? SCAN_STACKS_LATER : SCAN_SAMPLES, &scan, error);

    heap_window_enter(&cursor->heap, &cursor->segments, entry, &cursor->selection);
    if (r >= 0 && cursor->selection.labels.count > 0 && scan_has_labels(scan))
        cursor_mark_labelled(cursor, entry);
    while (r >= 0 && (r = scan_advance(scan, &time, error)) > 0) {
        scan_sample(scan, &sample);
        if (time < earlier.time)
            earlier.event = sample.event;
        if (sample.event->kind == EVENT_HEAP && !heap_window_survey(&cursor->heap, &sample))
            continue;
        first_time = MIN(first_time, time);
        count_sample(cursor, &sample);
        if (keeps_sums && sample.event->kind != EVENT_HEAP)
            scan_add_to_sums(scan);
    }
    if (earlier.event && cursor->heap.early.count > 0) {
        first_time = earlier.time;
        count_sample(cursor, &earlier);
    }
    cursor->duplicates += scan ? scan_duplicates(scan) : 0;
    if (first_time == INT64_MAX)
        return r;

    struct source *source = cursor_add_source(cursor, entry, first_time);
    if (r >= 0 && keeps_sums) {
        scan_drop_samples(scan);
        source->summed = TAKE(scan);
    }
    return r;
}

/* *surveyed is the last group that was taken as a whole. */
static int survey_entry(struct cursor *cursor, const struct segment_entry *entry,
                        const struct sums_group **surveyed, struct error *error)
{
    if (!span_includes(&cursor->selection, entry))
        return 0;
    if (!*surveyed || entry > (*surveyed)->last)
        *surveyed = cursor_survey_group(cursor, entry);
    return *surveyed || survey_summary(cursor, entry) ? 0 : survey_segment(cursor, entry, error);
}

static int find_sources(struct cursor *cursor, struct error *error)
{
    const struct sums_group *surveyed = NULL;

    VECTOR_FOREACH(entry, &cursor->segments)
        *cursor_overlap(cursor, entry) = span_includes(&cursor->selection, entry)
                                             ? overlap_find(&cursor->segments, entry, &cursor->selection)
                                             : NULL;
    cursor_find_groups(cursor);
    VECTOR_FOREACH(entry, &cursor->segments) {
        int r = survey_entry(cursor, entry, &surveyed, error);

        if (r < 0 && cursor->strict)
            return r;
        if (r < 0)
            entry->trouble = xstrdup(error->message);
        r = cursor_check_room(cursor, 0, error);
        if (r < 0)
            return r;
    }
    return 0;
}

static int compare_events(const void *left, const void *right)
{
    const struct stored_event *a = *(struct stored_event *const *)left,
                              *b = *(struct stored_event *const *)right;

    return a->samples != b->samples ? COMPARE(b->samples, a->samples) : strcmp(a->name, b->name);
}

void cursor_sum_up_events(struct cursor *cursor)
{
    struct survey *survey = &cursor->survey;

    vector_sort(&cursor->events, compare_events);
    survey->events = (const struct stored_event *const *)cursor->events.items;
    survey->event_count = cursor->events.count;
    survey->samples = 0;
    survey->first_time = survey->began = INT64_MAX;
    survey->last_time = INT64_MIN;
    VECTOR_FOREACH(event, &cursor->events) {
        survey->samples += (*event)->samples;
        survey->first_time = MIN(survey->first_time, (*event)->first_time);
        survey->began = MIN(survey->began, (*event)->began);
        survey->last_time = MAX(survey->last_time, (*event)->last_time);
    }
}

static int compare_spans(const void *a, const void *b)
{
    return COMPARE(((const struct span *)a)->since, ((const struct span *)b)->since);
}

/* A segment that follows one with the labels covers the quiet time between the two. Those of several hosts
 * overlap. */
static int64_t labelled_duration(const struct cursor *cursor)
{
    int64_t duration = 0, reached = INT64_MIN;
    span_vector spans = {0};

    for (size_t i = 0; i < cursor->is_labelled.count; i++) {
        struct span span = span_of_segment(&cursor->selection, &cursor->segments.items[i]);

        if (!cursor->is_labelled.items[i])
            continue;
        if (spans.count > 0 && cursor->is_labelled.items[i - 1])
            span.since = MIN(span.since, spans.items[spans.count - 1].until);
        vector_push(&spans, span);
    }
    vector_sort(&spans, compare_spans);
    VECTOR_FOREACH(span, &spans) {
        duration += MAX(span->until - MAX(span->since, reached), 0);
        reached = MAX(reached, span->until);
    }
    vector_free(&spans);
    return duration;
}

/* A run lasts as long as it was recorded. A daemon samples on while nothing happens, so its data
 * spans all of the time that was asked for, as far as the store goes, and as far as it had the labels. */
static void measure_span(struct cursor *cursor)
{
    const struct selection *selection = &cursor->selection;
    struct survey *survey = &cursor->survey;
    struct span all = {survey->began, survey->last_time + 1}, previous = {0};
    int64_t run = 0, in_runs = 0;
    bool only_runs = true;

    VECTOR_FOREACH(source, &cursor->sources) {
        struct span span = span_of_segment(selection, source->entry);

        in_runs += span.until - (run > 0 && source->entry->info.run == run ? previous.until : span.since + 1);
        all = (struct span){MIN(all.since, span.since), MAX(all.until, span.until)};
        previous = span;
        run = source->entry->info.run;
        only_runs &= run > 0;
    }
    if (!only_runs) {
        struct span daemons = span_of_daemons(selection, &cursor->segments);

        all = (struct span){MIN(all.since, daemons.since), MAX(all.until, daemons.until)};
    }
    survey->since = all.since;
    survey->until = all.until;
    survey->duration = only_runs                       ? in_runs
                       : cursor->is_labelled.count > 0 ? labelled_duration(cursor)
                                                       : all.until - all.since;
    if (!survey->has_times || survey->duration <= 1)
        survey->duration = 0;
    survey->whole_runs = only_runs && selection->since == INT64_MIN && selection->until == INT64_MAX;
}

static void withdraw_coverage_notes(struct cursor *cursor)
{
    VECTOR_FOREACH(old, &cursor->coverage_notes)
        for (size_t i = 0; i < cursor->notes.count; i++)
            if (text_equal(cursor->notes.items[i], *old)) {
                free(cursor->notes.items[i]);
                vector_splice(&cursor->notes, i, 1, NULL, 0);
            }
    string_vector_free(&cursor->coverage_notes);
}

void cursor_measure_coverage(struct cursor *cursor)
{
    CLEANUP(u32_vector_free) u32_vector runs = {0};
    struct survey *survey = &cursor->survey;
    struct coverage_request request = {
        .segments = &cursor->segments,
        .selection = &cursor->selection,
        .span = {survey->since, survey->until},
        .event = selection_is_of_wall_time(&cursor->selection) ? OFF_CPU_EVENT_NAME
                 : survey->event_count == 1                    ? survey->events[0]->name
                                                               : NULL,
        .runs = &runs,
        .only_runs = cursor->sources.count > 0,
    };

    VECTOR_FOREACH(source, &cursor->sources) {
        uint32_t run = (uint32_t)source->entry->info.run;

        request.only_runs &= run > 0;
        if (run > 0 && (runs.count == 0 || runs.items[runs.count - 1] != run))
            vector_push(&runs, run);
    }
    if (!request.only_runs && cursor->asked.since != INT64_MIN)
        request.span.since = cursor->asked.since;
    if (!request.only_runs && cursor->asked.until <= clock_wall())
        request.span.until = cursor->asked.until;

    withdraw_coverage_notes(cursor);
    coverage_free(&survey->coverage);
    coverage_measure(&request, &survey->coverage, &cursor->coverage_notes);
    VECTOR_FOREACH(note, &cursor->coverage_notes) {
        text_make_printable(*note);
        cursor_note(cursor, "%s", *note);
    }
}

/* A host that was idle must not look like one that was not watched. */
static int explain_nothing(struct cursor *cursor, const char *store, struct error *error)
{
    int r = no_match_explain(store, &cursor->segments, &cursor->selection, error);
    struct span known = span_of_daemons(&cursor->selection, &cursor->segments);
    struct survey *survey = &cursor->survey;

    if (r != -ENODATA || cursor->selection.run > 0 || known.since == INT64_MAX)
        return r;
    survey->since = known.since;
    survey->until = known.until;
    cursor_measure_coverage(cursor);
    if (survey->coverage.known && survey->coverage.covered == 0) {
        error_format(error, "%s; no sampling is on record for that time", error->message);
    } else if (survey->coverage.known) {
        VECTOR_FOREACH(note, &cursor->coverage_notes)
            error_format(error, "%s; %s", error->message, *note);
    }
    return r;
}

/* This is the first note. It is rewritten when events are left out, as it must count what the answer does. */
void cursor_note_span(struct cursor *cursor)
{
    const struct survey *survey = &cursor->survey;
    CLEANUP(buffer_free) struct buffer note = {0};

    if (cursor->selection.run > 0)
        buffer_printf(&note, "run %" PRIu32 " of ", cursor->selection.run);
    buffer_printf(&note, "%s: %" PRIu64 " samples", cursor->store, survey->samples);
    if (survey->has_wall_clock)
        buffer_printf(&note, " from %s to %s", format_time(survey->began).text,
                      format_time(survey->last_time).text);
    else if (survey->has_times)
        buffer_printf(&note, " over %s", format_duration(survey->last_time - survey->first_time).text);
    text_make_printable(buffer_text(&note));
    replace_string(vector_at(&cursor->notes, 0), buffer_text(&note));
}

int cursor_take_survey(struct cursor *cursor, const char *store, struct error *error)
{
    cursor->survey.has_times = cursor->survey.has_wall_clock = true;
    cursor->heap.since = cursor->selection.since;

    int r = find_sources(cursor, error);
    if (r < 0)
        return r;
    if (cursor->sources.count == 0 && cursor->strict)
        return error_set(error, -ENODATA, "no samples match in %s", store);
    if (cursor->sources.count == 0)
        return explain_nothing(cursor, store, error);

    const struct segment_info *last = &cursor->sources.items[cursor->sources.count - 1].entry->info;
    cursor->survey.title = objects_text(cursor->objects, *last->title ? last->title : last->host);
    cursor_sum_up_events(cursor);
    measure_span(cursor);
    cursor->store = objects_text(cursor->objects, store);
    cursor_note_span(cursor);
    cursor_measure_coverage(cursor);
    if (cursor->duplicates > 0)
        cursor_note(
            cursor,
            "two daemons or runs sampled the same processes at once; so that each counts once, %" PRIu64
            " samples of the second are left out",
            cursor->duplicates);
    if (cursor->thinned_until > 0)
        cursor_note(cursor,
                    "samples up to %s were thinned to save space: large totals hold, but rare stacks and "
                    "short processes may be missing or overstated",
                    format_time(MIN(cursor->thinned_until, cursor->survey.last_time)).text);
    VECTOR_FOREACH(entry, &cursor->segments)
        if (entry->trouble)
            cursor_note_skipped(cursor, entry->trouble);
    return 0;
}

int64_t survey_time_between(const struct survey *survey, int64_t first, int64_t last)
{
    struct span sampled = {first, last};
    int64_t time = span_length(sampled);

    VECTOR_FOREACH(gap, &survey->coverage.gaps)
        time -= span_length(span_intersect(*gap, sampled));
    return time;
}

const struct survey *cursor_survey(const struct cursor *cursor)
{
    return &cursor->survey;
}
