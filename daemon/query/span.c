#include "query/span.h"

#include <inttypes.h>

#include "base/time_text.h"
#include "segment/folder.h"

#define MAX_NAMES_LISTED 6
#define MAX_SEGMENTS_DESCRIBED 200

/* Two programs that measure one clock's offset agree far better than this. */
#define SAME_CLOCK_TOLERANCE (10 * MILLISECOND)

bool span_takes_run(const struct selection *selection, const struct segment_entry *segment)
{
    return selection->without_runs ? segment->info.run == 0
                                   : selection->run == 0 || segment->info.run == selection->run;
}

/* The latest by sequence rather than by time, which a clock that was set back would mislead. */
static const struct segment_entry *latest_segment(const segment_list *segments,
                                                  const struct selection *selection, const char *host)
{
    const struct segment_entry *latest = NULL;

    VECTOR_FOREACH(segment, segments)
        if ((segment->info.sample_rows > 0 || segment->info.run > 0) && span_takes_run(selection, segment) &&
            (!host || text_equal(host, segment->info.host)) &&
            (!latest || segment->info.sequence >= latest->info.sequence))
            latest = segment;
    return latest;
}

static int64_t wall_end(const struct segment_entry *segment)
{
    return segment->info.last_time + segment->info.wall_offset;
}

/* Sequences of different hosts cannot be compared, so the wall clock picks the host. */
static int64_t default_end(const segment_list *segments, const struct selection *selection, bool live)
{
    const struct segment_entry *newest = NULL;
    int64_t now = clock_wall();

    VECTOR_FOREACH(segment, segments)
        if (segment->info.sample_rows > 0 && span_takes_run(selection, segment) &&
            (!newest || wall_end(segment) > wall_end(newest)))
            newest = segment;
    if (!newest)
        return 0;
    if (live && wall_end(newest) >= now - DEFAULT_SPAN && wall_end(newest) <= now)
        return now;
    return wall_end(latest_segment(segments, selection, newest->info.host));
}

void span_settle(const segment_list *segments, bool live, struct selection *selection)
{
    if (selection->since != INT64_MIN || selection->run > 0 || selection->all)
        return;
    selection->without_runs = live;

    const struct segment_entry *latest = latest_segment(segments, selection, NULL);
    if (!latest)
        return;
    if (latest->info.run > 0) {
        VECTOR_FOREACH(segment, segments)
            selection->run = MAX(selection->run, (uint32_t)segment->info.run);
        return;
    }
    int64_t end = selection->until != INT64_MAX ? selection->until : default_end(segments, selection, live);
    selection->since = MAX(end, INT64_MIN + DEFAULT_SPAN + 1) - DEFAULT_SPAN;
}

bool span_includes(const struct selection *selection, const struct segment_entry *segment)
{
    const struct segment_info *info = &segment->info;

    /* Format 1 has a wait only in the segment in which it ended. */
    bool may_reach_back = !info->has_coverage && selection_names_waits(selection);

    return info->sample_rows > 0 && span_takes_run(selection, segment) &&
           wall_end(segment) >= selection->since &&
           (may_reach_back || info->first_time + info->wall_offset < selection->until);
}

bool span_takes_all_times(const struct selection *selection, const struct segment_entry *segment)
{
    return selection->since <= segment->info.first_time + segment->info.wall_offset &&
           selection->until > wall_end(segment);
}

bool span_takes_whole(const struct selection *selection, const struct segment_entry *segment)
{
    return span_takes_all_times(selection, segment) && !selection_has_filters(selection) &&
           selection->labels.count == 0;
}

int64_t span_length(struct span span)
{
    return span.until > span.since ? (int64_t)MIN((uint64_t)span.until - (uint64_t)span.since, INT64_MAX) : 0;
}

struct span span_intersect(struct span a, struct span b)
{
    return (struct span){MAX(a.since, b.since), MIN(a.until, b.until)};
}

struct span span_join(struct span a, struct span b)
{
    return (struct span){MIN(a.since, b.since), MAX(a.until, b.until)};
}

struct span span_sampled(const struct segment_entry *segment)
{
    const struct segment_info *info = &segment->info;

    return info->sample_rows > 0 ? (struct span){info->first_time + info->wall_offset, wall_end(segment) + 1}
                                 : NO_SPAN;
}

struct span span_covered(const struct segment_entry *segment)
{
    const struct segment_info *info = &segment->info;

    return info->has_coverage && info->covered_until > info->covered_since
               ? (struct span){info->covered_since + info->wall_offset,
                               info->covered_until + info->wall_offset}
               : NO_SPAN;
}

bool span_is_one_clock(int64_t wall_offset, int64_t other)
{
    return (uint64_t)MAX(wall_offset, other) - (uint64_t)MIN(wall_offset, other) < SAME_CLOCK_TOLERANCE;
}

bool span_have_one_clock(const struct segment_entry *a, const struct segment_entry *b)
{
    return span_is_one_clock(a->info.wall_offset, b->info.wall_offset);
}

struct span span_of_segment(const struct selection *selection, const struct segment_entry *segment)
{
    return span_intersect(span_join(span_sampled(segment), span_covered(segment)),
                          (struct span){selection->since, selection->until});
}

struct span span_of_daemons(const struct selection *selection, const segment_list *segments)
{
    struct span all = NO_SPAN;

    VECTOR_FOREACH(segment, segments)
        if (segment->info.run == 0)
            all = span_join(all, span_of_segment(selection, segment));
    return all;
}

static void add_name(string_vector *names, const char *name)
{
    VECTOR_FOREACH(known, names)
        if (text_equal(*known, name))
            return;
    if (*name && names->count <= MAX_NAMES_LISTED)
        vector_push(names, xstrdup(name));
}

/* Takes names from the lists in turn, so that one segment's do not crowd out those of all others. */
static void add_list(struct buffer *message, const char *heading, const string_vector *lists, size_t count,
                     bool is_whole)
{
    CLEANUP(string_vector_free) string_vector names = {0};

    for (size_t place = 0; place <= MAX_NAMES_LISTED; place++)
        for (const string_vector *list = lists; list < lists + count; list++)
            if (place < list->count)
                add_name(&names, list->items[place]);
    for (size_t i = 0; i < MIN(names.count, MAX_NAMES_LISTED); i++)
        buffer_printf(message, "%s%.40s", i == 0 ? heading : ", ", names.items[i]);
    if (names.count > MAX_NAMES_LISTED || (names.count > 0 && !is_whole))
        buffer_add_text(message, ", ...");
}

/* Of the segments in the selection's run and times, the latest first. */
static void describe_contents(const segment_list *segments, const struct selection *selection,
                              struct buffer *message)
{
    string_vector events[MAX_SEGMENTS_DESCRIBED] = {0}, processes[MAX_SEGMENTS_DESCRIBED] = {0};
    size_t count = 0, unread = segments->count;

    while (unread > 0 && count < MAX_SEGMENTS_DESCRIBED) {
        CLEANUP(segment_free) struct segment segment = {0};
        const struct segment_entry *entry = &segments->items[--unread];
        struct error ignored;

        if (!span_includes(selection, entry))
            continue;
        (void)segment_load(entry->stem, &(struct segment_query){.tables = true}, &segment, &ignored);
        VECTOR_FOREACH(event, &segment.events)
            add_name(&events[count], event->name);
        VECTOR_FOREACH(process, &segment.processes)
            add_name(&processes[count], process->name);
        count++;
    }
    add_list(message, "; events: ", events, count, unread == 0);
    add_list(message, "; processes: ", processes, count, unread == 0);
    for (size_t i = 0; i < count; i++) {
        string_vector_free(&events[i]);
        string_vector_free(&processes[i]);
    }
}

int span_explain_nothing(const char *store, const segment_list *segments, const struct selection *selection,
                         struct error *error)
{
    CLEANUP(buffer_free) struct buffer message = {0};
    const struct segment_entry *example = NULL;
    int64_t first = INT64_MAX, last = INT64_MIN, runs = 0;
    uint64_t samples = 0;
    const char *trouble = NULL;

    VECTOR_FOREACH(segment, segments) {
        trouble = segment->trouble ? segment->trouble : trouble;
        runs = MAX(runs, segment->info.run);
        if (segment->info.sample_rows == 0)
            continue;
        samples += (uint64_t)segment->info.samples;
        first = MIN(first, segment->info.first_time + segment->info.wall_offset);
        last = MAX(last, wall_end(segment));
        if (!example || span_includes(selection, segment) || !span_includes(selection, example))
            example = segment;
    }
    if (!example && trouble)
        return error_set(error, -EBADMSG, "%s", trouble);
    if (!example)
        return error_set(error, -ENODATA, "no samples match: the store %s holds none yet", store);

    if (selection->run > 0)
        buffer_printf(&message, " in run %" PRIu32, selection->run);
    if (selection->without_runs && runs > 0)
        buffer_add_text(&message, " outside runs, which need --run");
    if (selection->since != INT64_MIN)
        buffer_printf(&message, " since %s", format_time(selection->since).text);
    if (selection->until != INT64_MAX)
        buffer_printf(&message, " until %s", format_time(selection->until).text);
    buffer_printf(&message, "; the store holds %" PRIu64 " sample%s from %s to %s", samples,
                  samples == 1 ? "" : "s", format_time(first).text, format_time(last).text);
    if (runs > 0)
        buffer_printf(&message, ", in %" PRId64 " run%s", runs, runs > 1 ? "s" : "");
    if (!example->info.has_wall_clock && (selection->since != INT64_MIN || selection->until != INT64_MAX))
        buffer_add_text(&message, "; its times count from boot, as perf ran without -k monotonic");
    if (selection_names_waits(selection))
        buffer_add_text(&message, "; waits are recorded only with --off-cpu");
    describe_contents(segments, span_includes(selection, example) ? selection : &SELECTION_DEFAULT, &message);
    if (trouble)
        buffer_printf(&message, "; %s", trouble);
    text_make_printable(buffer_text(&message));
    return error_set(error, -ENODATA, "no samples match%s", buffer_text(&message));
}
