/* A cursor's cost against time. For each segment it takes the cheapest source that is fine enough: the sums
 * of its group, its summary, or else its samples. */
#include "query/cursor_state.h"

static bool visit_summary(struct cursor *cursor, struct source *source, int64_t slot, activity_visitor visit,
                          void *context)
{
    CLEANUP(summary_free) struct summary summary = {0};

    if (!cursor_load_summary(cursor, source->entry, &source->summary, &summary) || summary.slot > slot)
        return false;
    VECTOR_FOREACH(sum, &summary.events)
        if (cursor_event_of_summary(cursor, source->entry, &summary, sum) == cursor->only_event)
            summary_visit(&summary, sum->row.id, visit, context);
    return true;
}

static int visit_samples(struct cursor *cursor, const struct source *source, activity_visitor visit,
                         void *context, struct error *error)
{
    CLEANUP(scan_closep) struct scan *scan = NULL;
    struct sample sample;
    int64_t time;
    int r = cursor_open_scan(cursor, source->entry, SCAN_SAMPLES, &scan, error);

    while (r >= 0 && (r = scan_advance(scan, &time, error)) > 0) {
        scan_sample(scan, &sample);
        visit(context, &(struct activity){time, scan_thread(scan)->process->name, (double)sample.weight,
                                          sample.duration});
    }
    if (r < 0 && !cursor->strict)
        cursor_note_skipped(cursor, error->message);
    return cursor->strict ? r : 0;
}

static int visit_source(struct cursor *cursor, struct source *source, int64_t longest_slot,
                        activity_visitor visit, void *context, struct error *error)
{
    int64_t slot = 0;
    CLEANUP(scan_closep) struct scan *scan = cursor_open_group_activity(cursor, source, longest_slot, &slot);
    struct sum sum;
    int r;

    source->is_read = true;
    if (!scan)
        return visit_summary(cursor, source, longest_slot, visit, context)
                   ? 0
                   : visit_samples(cursor, source, visit, context, error);
    while ((r = scan_next_amount(scan, &sum, error)) > 0)
        visit(context, &(struct activity){MIN((int64_t)scan_stack(scan), INT64_MAX / slot) * slot,
                                          scan_thread(scan)->process->name, (double)sum.amount.weight, 0});
    return r;
}

int cursor_visit_activity(struct cursor *cursor, int64_t slot, activity_visitor visit, void *context,
                          struct error *error)
{
    int r = 0;

    cursor_rewind(cursor);
    VECTOR_FOREACH(source, &cursor->sources) {
        if (r >= 0 && !source->is_read)
            r = visit_source(cursor, source, slot, visit, context, error);
        if (r >= 0)
            r = cursor_check_room(cursor, 0, error);
    }
    cursor_rewind(cursor);
    return r;
}
