#include "fleet/recorders.h"

#include "base/hash.h"
#include "base/hash_map.h"
#include "base/reader.h"
#include "base/text.h"
#include "fleet/fleet_sql.h"
#include "model/event.h"

#define MAX_ROWS 1000000
#define HOSTS_NAMED 3U

void recorders_free(struct recorders *recorders)
{
    string_table_free(&recorders->texts);
    vector_free(&recorders->contributions);
    vector_free(&recorders->stretches);
    vector_free(&recorders->losses);
    *recorders = (struct recorders){0};
}

static uint32_t read_text(struct recorders *recorders, struct reader *row)
{
    uint64_t length = reader_varint(row);
    const void *bytes = reader_bytes(row, length);

    return bytes ? string_table_intern_bytes(&recorders->texts, bytes, length, NULL) : 0;
}

/* Far enough from the ends of its type that a window can be added to it. */
static int64_t read_time(struct reader *row)
{
    uint64_t time = reader_u64(row);

    return (int64_t)MIN(time, (uint64_t)(UINT32_MAX * SECOND));
}

static void read_contribution(struct recorders *recorders, struct reader *row, u64_vector *hosts)
{
    struct contribution made = {.host = read_text(recorders, row)};

    made.event = read_text(recorders, row);
    made.origin = reader_u64(row);
    vector_push(hosts, reader_u64(row));
    made.id = reader_u64(row);
    made.is_heap = reader_u8(row) == EVENT_HEAP;
    made.span.since = reader_u32(row) * SECOND;
    made.span.until = reader_u32(row) * SECOND;
    made.window = reader_u32(row) * SECOND;
    vector_push(&recorders->contributions, made);
}

/* Returns whether it lost samples. */
static bool read_stretch(struct recorders *recorders, struct reader *row)
{
    struct stretch made = {.host = read_text(recorders, row), .known = true};

    made.events = read_text(recorders, row);
    made.labels = reader_u8(row);
    made.origin = reader_u64(row);
    made.span.since = read_time(row);
    made.span.until = read_time(row);
    made.ended = reader_u8(row);
    made.window = reader_u32(row) * SECOND;
    made.wall_offset = (int64_t)reader_u64(row);
    made.scope = (int64_t)reader_u64(row);
    if (made.window < SECOND || made.window > DAY)
        reader_fail(row);
    vector_push(&recorders->stretches, made);
    return reader_u8(row);
}

static void read_loss(struct recorders *recorders, struct reader *row)
{
    struct loss_row made = {.minute = read_time(row)};

    made.cause = string_table_text(&recorders->texts, read_text(recorders, row));
    made.event = string_table_text(&recorders->texts, read_text(recorders, row));
    made.first_time = read_time(row);
    made.last_time = read_time(row);

    uint64_t count = reader_u64(row);
    made.count = (int64_t)MIN(count, (uint64_t)INT64_MAX / MAX_ROWS);
    vector_push(&recorders->losses, made);
}

static int check_rows(const struct reader *rows, size_t count, struct error *error)
{
    if (rows->failed)
        return clickhouse_malformed(error);
    return count > MAX_ROWS ? error_set(error, -E2BIG, "the span has more than %d segments", MAX_ROWS) : 0;
}

static int read_contributions(const struct clickhouse *server, const struct selection *selection,
                              struct recorders *recorders, u64_vector *hosts, struct error *error)
{
    CLEANUP(buffer_free) struct buffer rows = {0};
    AUTO_FREE char *query = fleet_sql_contributions(selection, MAX_ROWS + 1);
    int r = clickhouse_select(server, query, NULL, &rows, error);
    struct reader reader = reader_of(rows.data, rows.size);

    while (reader_left(&reader) > 0)
        read_contribution(recorders, &reader, hosts);
    return r < 0 ? r : check_rows(&reader, recorders->contributions.count, error);
}

static int read_losses(const struct clickhouse *server, const struct selection *selection,
                       struct recorders *recorders, const u64_vector *hosts, struct error *error)
{
    CLEANUP(buffer_free) struct buffer rows = {0};
    AUTO_FREE char *query = fleet_sql_losses(selection, MAX_ROWS + 1);
    int r = clickhouse_select(server, query, hosts, &rows, error);
    struct reader reader = reader_of(rows.data, rows.size);

    while (reader_left(&reader) > 0)
        read_loss(recorders, &reader);
    return r < 0 ? r : check_rows(&reader, recorders->losses.count, error);
}

static int read_coverage(const struct clickhouse *server, const struct selection *selection,
                         struct recorders *recorders, const u64_vector *hosts, struct error *error)
{
    CLEANUP(buffer_free) struct buffer rows = {0};
    AUTO_FREE char *query = fleet_sql_stretches(selection, MAX_ROWS + 1);
    int r = clickhouse_select(server, query, hosts, &rows, error);
    struct reader reader = reader_of(rows.data, rows.size);
    bool has_losses = false;

    while (reader_left(&reader) > 0)
        has_losses |= read_stretch(recorders, &reader);
    if (r == 0)
        r = check_rows(&reader, recorders->stretches.count, error);
    return r == 0 && has_losses ? read_losses(server, selection, recorders, hosts, error) : r;
}

static uint64_t segment_key(uint32_t host, uint64_t origin)
{
    return hash_u64(origin) + host;
}

static void index_stretches(const struct recorders *recorders, struct hash_map *positions)
{
    for (size_t i = 0; i < recorders->stretches.count; i++) {
        const struct stretch *stretch = &recorders->stretches.items[i];

        hash_map_put(positions, segment_key(stretch->host, stretch->origin))->number = i + 1;
    }
}

/* Samples are shipped more often than coverage, and show that a segment has gone on since its last report. */
static void extend_stretches(struct recorders *recorders)
{
    CLEANUP(hash_map_free) struct hash_map positions = {0};

    index_stretches(recorders, &positions);
    VECTOR_FOREACH(each, &recorders->contributions) {
        struct hash_entry *position = hash_map_put(&positions, segment_key(each->host, each->origin));

        if (position->number == 0) {
            vector_push(&recorders->stretches, (struct stretch){.host = each->host,
                                                                .origin = each->origin,
                                                                .span = each->span,
                                                                .window = MAX(each->window, SECOND),
                                                                .labels = LABELS_MATCH});
            position->number = recorders->stretches.count;
        }

        struct stretch *stretch = &recorders->stretches.items[position->number - 1];
        if (!stretch->known)
            stretch->span.since = MIN(stretch->span.since, each->span.since);
        if (!stretch->ended)
            stretch->span.until = MAX(stretch->span.until, each->span.until);
    }
}

static int compare_stretches(const void *left, const void *right)
{
    const struct stretch *a = left, *b = right;

    return COMPARE(a->host, b->host) ?: COMPARE(a->span.since, b->span.since) ?: COMPARE(a->origin, b->origin);
}

static int compare_contributions(const void *left, const void *right)
{
    const struct contribution *a = left, *b = right;

    return COMPARE(a->event, b->event) ?: compare_stretches(a->stretch, b->stretch);
}

static void put_in_order(struct recorders *recorders)
{
    CLEANUP(hash_map_free) struct hash_map positions = {0};

    vector_sort(&recorders->stretches, compare_stretches);
    index_stretches(recorders, &positions);
    VECTOR_FOREACH(each, &recorders->contributions)
        each->stretch =
            &recorders->stretches
                 .items[hash_map_put(&positions, segment_key(each->host, each->origin))->number - 1];
    vector_sort(&recorders->contributions, compare_contributions);
}

int recorders_read(const struct clickhouse *server, const struct selection *selection, struct recorders *ret,
                   struct error *error)
{
    CLEANUP(u64_vector_free) u64_vector hosts = {0};

    *ret = (struct recorders){0};

    int r = read_contributions(server, selection, ret, &hosts, error);
    if (r == -E2BIG) {
        recorders_free(ret);
        ret->trouble = *error;
        return 0;
    }
    if (r < 0 || hosts.count == 0)
        return r;

    /* The samples are still worth an answer. If the server itself is in trouble, asking for them will fail.
     */
    r = read_coverage(server, selection, ret, &hosts, error);
    if (r < 0 && r != -ENOENT && r != -EREMOTEIO && r != -E2BIG)
        return r;
    if (r < 0)
        ret->stretches.count = ret->losses.count = 0;
    if (r < 0 && r != -ENOENT)
        ret->trouble = *error;
    extend_stretches(ret);
    put_in_order(ret);
    return 0;
}

size_t recorders_count_alike(const struct recorders *recorders, const struct contribution *first)
{
    const struct contribution *next = first,
                              *end = recorders->contributions.items + recorders->contributions.count;

    while (next < end && next->event == first->event && next->host == first->host)
        next++;
    return (size_t)(next - first);
}

void recorders_note_hosts(const struct recorders *recorders, const char *before,
                          const struct key_table *hosts, const char *after, string_vector *notes)
{
    CLEANUP(buffer_free) struct buffer names = {0};

    for (uint32_t i = 0; i < MIN(hosts->count, HOSTS_NAMED); i++)
        buffer_printf(&names, "%s%.80s", i > 0 ? ", " : "",
                      string_table_text(&recorders->texts, (uint32_t)hosts->keys.items[i]));
    text_make_printable(buffer_text(&names));
    if (hosts->count == 1)
        vector_push(notes, xasprintf("%sthe host %s%s", before, buffer_text(&names), after));
    else if (hosts->count > 1)
        vector_push(notes, xasprintf("%s%u hosts (%s%s)%s", before, hosts->count, buffer_text(&names),
                                     hosts->count > HOSTS_NAMED ? ", ..." : "", after));
}
