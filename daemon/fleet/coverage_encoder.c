#include "fleet/coverage_encoder.h"

#include "base/hash.h"
#include "base/text.h"
#include "fleet/row_binary.h"
#include "query/span.h"
#include "segment/folder.h"

/* As a cursor gives it, and so as the table samples has it. */
static void add_printable(struct buffer *row, const char *text)
{
    AUTO_FREE char *printable = xstrdup(text);

    text_make_printable(printable);
    row_add_text(row, printable);
}

static void add_events(struct buffer *row, const char *lines)
{
    AUTO_FREE char *copy = xstrdup(lines);
    size_t count = 0;

    for (const char *next = copy; *next; next++)
        count += *next == '\n';
    buffer_add_varint(row, count);
    for (char *rest = copy; count > 0; count--)
        add_printable(row, strsep(&rest, "\n"));
}

#define ADD_ARRAY(row, vector, item, add_item)   \
    do {                                         \
        buffer_add_varint(row, (vector)->count); \
        VECTOR_FOREACH(item, vector)             \
            add_item;                            \
    } while (0)

/* A loss goes with the day on which it began, or else with the nearest. */
static void add_losses(struct buffer *rows, const struct segment *segment, struct span whole, int64_t day)
{
    VECTOR(struct loss_row) losses = {0};

    VECTOR_FOREACH(loss, &segment->losses) {
        struct loss_row wall = *loss;

        wall.first_time += segment->info.wall_offset;
        wall.last_time += segment->info.wall_offset;
        if (MIN(MAX(wall.first_time, whole.since), whole.until - 1) / DAY == day)
            vector_push(&losses, wall);
    }
    ADD_ARRAY(rows, &losses, loss, row_add_number(rows, (uint64_t)loss->first_time, 8));
    ADD_ARRAY(rows, &losses, loss, row_add_number(rows, (uint64_t)loss->last_time, 8));
    ADD_ARRAY(rows, &losses, loss, add_printable(rows, loss->cause));
    ADD_ARRAY(rows, &losses, loss, add_printable(rows, loss->event));
    ADD_ARRAY(rows, &losses, loss, row_add_number(rows, (uint64_t)loss->count, 8));
    vector_free(&losses);
}

static void add_day(struct buffer *rows, const struct coverage_report *report, const struct segment *segment,
                    struct span whole, int64_t day)
{
    const struct segment_info *info = &segment->info;
    int64_t identity[] = {info->sequence, info->wall_offset, whole.since};

    row_add_number(rows, (uint64_t)day, 2);
    add_printable(rows, info->host);
    row_add_number(rows, hash_bytes(identity, sizeof(identity), 0), 8);
    row_add_number(rows, report->origin, 8);
    row_add_number(rows, (uint64_t)MAX(whole.since, day * DAY), 8);
    row_add_number(rows, (uint64_t)MIN(whole.until, (day + 1) * DAY), 8);
    row_add_number(rows, report->segment->sealed, 1);
    row_add_number(rows, (uint64_t)(report->window / SECOND), 4);
    row_add_number(rows, (uint64_t)info->wall_offset, 8);
    row_add_number(rows, (uint64_t)info->covered_scope, 8);
    add_events(rows, info->covered_events);
    ADD_ARRAY(rows, &segment->labels, label, add_printable(rows, label->name));
    ADD_ARRAY(rows, &segment->labels, label, add_printable(rows, label->value));
    add_losses(rows, segment, whole, day);
}

size_t coverage_encode(const struct coverage_report *report, struct buffer *rows)
{
    struct span whole = {span_covered(report->segment).since, report->until};
    CLEANUP(segment_free) struct segment segment = {0};
    struct error ignored;

    if (segment_load(report->segment->stem, &(struct segment_query){0}, &segment, &ignored) < 0)
        return 0;

    /* The last row that was sent may lack losses that were counted a little later. */
    int64_t last = (whole.until - 1) / DAY;
    int64_t first = MAX(MAX(whole.since, report->reported - MINUTE) / DAY, last + 1 - COVERAGE_MOST_DAYS);

    for (int64_t day = first; day <= last; day++)
        add_day(rows, report, &segment, whole, day);
    return (size_t)MAX(last + 1 - first, 0);
}
