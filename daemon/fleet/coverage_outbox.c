#include "fleet/coverage_outbox.h"

#include "base/clock.h"
#include "base/hash_map.h"
#include "fleet/marks.h"

/* Between two reports of an open segment that has new samples. */
#define BUSY_WINDOWS 6

#define FIRST_PAUSE SECOND
#define LONGEST_PAUSE (10 * MINUTE)

struct coverage_outbox {
    coverage_sender send;
    void *context;
    const atomic_bool *cancelled;

    struct marks *marks;
    struct hash_map losses_sent; /* of open segments */

    int failure; /* of the last attempt, or 0 */
    struct error error;
    int64_t pause, next_attempt;
};

int coverage_outbox_create(const char *path, coverage_sender send, void *context,
                           const atomic_bool *cancelled, struct coverage_outbox **ret, struct error *error)
{
    struct marks *marks;
    int r = marks_open(path, &marks, error);

    if (r < 0)
        return r;
    *ret = NEW(struct coverage_outbox);
    **ret =
        (struct coverage_outbox){.send = send, .context = context, .cancelled = cancelled, .marks = marks};
    return 0;
}

void coverage_outbox_destroy(struct coverage_outbox *outbox)
{
    if (!outbox)
        return;
    marks_close(outbox->marks);
    hash_map_free(&outbox->losses_sent);
    free(outbox);
}

/* The last report of a segment is marked with a time that no earlier one can have reached. */
static struct mark mark_of(const struct coverage_report *report)
{
    int64_t until = report->until - report->until % SECOND + (report->segment->sealed ? SECOND : 0);

    return (struct mark){marks_segment_id(report->segment), until, SECOND};
}

static bool is_due(const struct coverage_outbox *outbox, const struct coverage_report *report)
{
    const struct segment_info *info = &report->segment->info;
    struct mark next = mark_of(report);
    const struct mark *last = marks_find(outbox->marks, next.segment);

    if (report->segment->sealed)
        return !last || next.until > last->until;

    const struct hash_entry *losses = hash_map_find(&outbox->losses_sent, next.segment);
    int64_t reported = last ? last->until : info->covered_since + info->wall_offset;

    if ((uint64_t)info->lost > (losses ? losses->number : 0))
        return true;
    if (info->sample_rows == 0 || info->last_time + info->wall_offset < reported)
        return next.until - reported >= coverage_idle_interval(report->window);

    /* Its first report follows its first samples. */
    return last ? next.until - reported >= BUSY_WINDOWS * report->window
                : report->until > info->first_time + info->wall_offset;
}

static int send_reports(struct coverage_outbox *outbox, const coverage_reports *reports,
                        const segment_list *present)
{
    int r = outbox->send(outbox->context, reports, outbox->cancelled, &outbox->error);

    if (r < 0)
        return r;
    VECTOR_FOREACH(report, reports) {
        struct mark mark = mark_of(report);
        struct error ignored; /* a mark that is not written only has a report sent again */

        (void)marks_set(outbox->marks, &mark, present, &ignored);
        if (report->segment->sealed)
            hash_map_remove(&outbox->losses_sent, mark.segment);
        else if (report->segment->info.lost > 0)
            hash_map_put(&outbox->losses_sent, mark.segment)->number = (uint64_t)report->segment->info.lost;
    }
    return 0;
}

static int send_what_is_due(struct coverage_outbox *outbox, const coverage_reports *reports,
                            const segment_list *present)
{
    coverage_reports due = {0};

    VECTOR_FOREACH(report, reports)
        if (is_due(outbox, report)) {
            const struct mark *last = marks_find(outbox->marks, marks_segment_id(report->segment));

            vector_push(&due, *report);
            due.items[due.count - 1].reported = last ? last->until : 0;
        }

    int r = due.count > 0 ? send_reports(outbox, &due, present) : 0;
    vector_free(&due);
    return r;
}

int coverage_outbox_offer(struct coverage_outbox *outbox, const coverage_reports *reports,
                          const segment_list *present, struct error *error)
{
    if (outbox->failure == 0 || clock_monotonic() >= outbox->next_attempt) {
        int r = send_what_is_due(outbox, reports, present);

        if (r == -ECANCELED)
            return r;
        outbox->pause = outbox->failure ? MIN(2 * outbox->pause, LONGEST_PAUSE) : FIRST_PAUSE;
        outbox->next_attempt = clock_monotonic() + outbox->pause;
        outbox->failure = r;
    }
    if (outbox->failure)
        *error = outbox->error;
    return outbox->failure;
}
