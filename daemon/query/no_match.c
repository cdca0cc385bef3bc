#include "query/no_match.h"

#include <inttypes.h>

#include "base/hash_map.h"
#include "base/text.h"
#include "base/time_text.h"
#include "query/span.h"
#include "segment/folder.h"

#define MAX_NAMES_LISTED 6
#define MAX_SEGMENTS_DESCRIBED 200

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

int no_match_explain(const char *store, const segment_list *segments, const struct selection *selection,
                     struct error *error)
{
    CLEANUP(buffer_free) struct buffer message = {0};
    const struct segment_entry *example = NULL;
    CLEANUP(hash_map_free) struct hash_map runs = {0};
    struct span sampled = NO_SPAN;
    uint64_t samples = 0;
    const char *trouble = NULL;

    VECTOR_FOREACH(segment, segments) {
        trouble = segment->trouble ? segment->trouble : trouble;
        if (segment->info.run > 0)
            hash_map_put(&runs, (uint64_t)segment->info.run);
        if (segment->info.sample_rows == 0)
            continue;
        samples += (uint64_t)segment->info.samples;
        sampled = span_join(sampled, span_sampled(segment));
        if (!example || span_includes(selection, segment) || !span_includes(selection, example))
            example = segment;
    }
    if (!example && trouble)
        return error_set(error, -EBADMSG, "%s", trouble);
    if (!example)
        return error_set(error, -ENODATA, "no samples match: the store %s holds none yet", store);

    if (selection->run > 0)
        buffer_printf(&message, " in run %" PRIu32, selection->run);
    if (selection->without_runs && runs.count > 0)
        buffer_add_text(&message, " outside runs, which need --run");
    if (selection->since != INT64_MIN)
        buffer_printf(&message, " since %s", format_time(selection->since).text);
    if (selection->until != INT64_MAX)
        buffer_printf(&message, " until %s", format_time(selection->until).text);
    buffer_printf(&message, "; the store holds %" PRIu64 " sample%s from %s to %s", samples,
                  samples == 1 ? "" : "s", format_time(sampled.since).text,
                  format_time(sampled.until - 1).text);
    if (runs.count > 0)
        buffer_printf(&message, ", in %zu run%s", runs.count, runs.count > 1 ? "s" : "");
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
