/* Narrows a surveyed cursor to the events that its reader wants. */
#include "base/text.h"
#include "query/cursor_state.h"

void cursor_keep_event(struct cursor *cursor, const struct stored_event *event)
{
    if (event->kind == EVENT_HEAP)
        cursor_note_false_leaks(cursor);
    cursor->only_event = event;
    if (cursor->events.count == 1 && cursor->events.items[0] == event)
        return;
    cursor->events.items[0] = (struct stored_event *)event;
    cursor->events.count = 1;
    cursor_sum_up_events(cursor);
    cursor_note_span(cursor);
    cursor_measure_coverage(cursor);
}

bool cursor_drop_heap(struct cursor *cursor)
{
    for (size_t i = 0; i < cursor->events.count; i++)
        if (cursor->events.items[i]->kind == EVENT_HEAP) {
            vector_splice(&cursor->events, i, 1, NULL, 0);
            cursor_sum_up_events(cursor);
            cursor->without_heap = true;
        }
    if (cursor->events.count > 0)
        cursor_note_span(cursor);
    return cursor->without_heap;
}

void cursor_note_false_leaks(struct cursor *cursor)
{
    size_t strays = cursor->heap.unfinished.count;

    if (cursor->heap.has_lost_frees)
        cursor_note(cursor,
                    "warning: some frees were dropped before they reached the daemon, so this can show "
                    "a false leak; see heap-dropped in `perfconvctl status`");
    if (strays > 0)
        cursor_note(cursor,
                    "warning: %zu sampled blocks were live when recording was interrupted, and have not been "
                    "heard of since, so this can show a false leak",
                    strays);
}

/* Lower is better. */
static size_t preference(const struct stored_event *event)
{
    static const char *const preferred[] = {"cpu-clock", "task-clock", "cycles"};
    const char *slash = strchr(event->name, '/'); /* cpu_core/cycles/ */

    for (size_t i = 0; i < ARRAY_SIZE(preferred); i++) {
        const char *rest = text_after(event->name, preferred[i]);

        if (!rest && slash)
            rest = text_after(slash + 1, preferred[i]);
        if (rest && strchr(":/,", *rest))
            return i;
    }
    return ARRAY_SIZE(preferred);
}

static const struct stored_event *find_main_event(const struct cursor *cursor)
{
    const struct stored_event *best = cursor->events.items[0];

    VECTOR_FOREACH(event, &cursor->events)
        if (preference(*event) < preference(best))
            best = *event;
    return best;
}

const struct stored_event *cursor_keep_main_event(struct cursor *cursor)
{
    CLEANUP(buffer_free) struct buffer others = {0};
    const struct stored_event *best = find_main_event(cursor);

    VECTOR_FOREACH(event, &cursor->events)
        if (*event != best && *event != cursor->waits)
            buffer_printf(&others, "%s%s", others.size > 0 ? ", " : "", (*event)->name);
    if (others.size > 0)
        cursor_note(cursor, "using the event %s; left out: %s (choose with --event)", best->name,
                    buffer_text(&others));
    cursor_keep_event(cursor, best);
    return best;
}

void cursor_keep_main_event_and_waits(struct cursor *cursor)
{
    bool has_room = event_is_cpu_time(find_main_event(cursor)) && cursor->survey.resolution == 0;

    VECTOR_FOREACH(event, &cursor->events)
        if (has_room && (*event)->kind == EVENT_OFF_CPU)
            cursor->waits = *event;
    cursor_keep_main_event(cursor);
    if (cursor->waits)
        cursor->survey.began = MIN(cursor->survey.began, cursor->waits->began);
}
