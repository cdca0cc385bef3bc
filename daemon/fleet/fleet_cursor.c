#include "fleet/fleet_cursor.h"

#include <inttypes.h>

#include "base/time_text.h"
#include "fleet/answer.h"
#include "fleet/clickhouse.h"
#include "fleet/doubles.h"
#include "fleet/encoder.h"
#include "fleet/fleet_coverage.h"
#include "fleet/fleet_sums.h"
#include "fleet/stack_builder.h"
#include "query/span.h"
#include "query/stack_filter.h"

#define MAX_GROUPS 1000000
#define IDS_AT_ONCE 200000

struct extent {
    uint64_t rows;
    int64_t first_time, end_time;
};

struct reading {
    const struct fleet_request *request;
    struct clickhouse server;
    struct fleet_question question;
    int64_t memory_at_start;
    struct recorders recorders;
    struct fleet_coverage coverage;
    string_vector notes;
    fleet_sums sums;
    struct answer answer;
    uint64_t samples_without_stack;
    size_t undefined_frames;
};

static void reading_free(struct reading *reading)
{
    http_client_destroy(reading->server.http);
    fleet_question_free(&reading->question);
    recorders_free(&reading->recorders);
    fleet_coverage_free(&reading->coverage);
    string_vector_free(&reading->notes);
    vector_free(&reading->sums);
    answer_free(&reading->answer);
}

static int too_large(const char *what, size_t limit, struct error *error)
{
    return error_set(error, -E2BIG, "the answer has more than %zu %s; select less time, or a unit or label",
                     limit, what);
}

/* Takes over query. */
static int ask(struct reading *reading, char *query, const u64_vector *ids, struct buffer *rows,
               struct error *error)
{
    AUTO_FREE char *owned = query;
    size_t limit = reading->request->limits.memory;

    if (limit > 0 && memory_thread_balance() - reading->memory_at_start > (int64_t)limit)
        return too_large("MiB", limit / MIB, error);
    return clickhouse_select(&reading->server, owned, ids, rows, error);
}

static int read_extent(struct reading *reading, const struct selection *selection, struct extent *ret,
                       struct error *error)
{
    CLEANUP(buffer_free) struct buffer rows = {0};
    int r = ask(reading, fleet_sql_extent(selection), NULL, &rows, error);
    struct reader row = reader_of(rows.data, rows.size);

    ret->rows = reader_u64(&row);
    ret->first_time = reader_u32(&row) * SECOND;
    ret->end_time = reader_u32(&row) * SECOND;
    return r == 0 && rows.size > 0 && (row.failed || reader_left(&row) > 0) ? clickhouse_malformed(error) : r;
}

/* The default span ends at the newest window that is not in the future. The last minute is tried first, which
 * reads little and is enough while any host is shipping. */
static int settle_span(struct reading *reading, struct error *error)
{
    struct selection *selection = &reading->question.selection;
    int64_t end = selection->until, now = clock_wall();

    if (selection->since != INT64_MIN || selection->all)
        return 0;
    if (end == INT64_MAX) {
        struct extent newest;
        int r =
            read_extent(reading, &(struct selection){.since = now - MINUTE, .until = now}, &newest, error);

        if (r == 0 && newest.rows == 0)
            r = read_extent(reading, &(struct selection){.since = INT64_MIN, .until = now}, &newest, error);
        if (r < 0)
            return r;
        end = selection->until = newest.rows > 0 ? newest.end_time : now;
    }
    selection->since = MAX(end, DEFAULT_SPAN) - DEFAULT_SPAN;
    return 0;
}

static int choose_slot(struct reading *reading, struct error *error)
{
    struct extent extent;
    int r = read_extent(reading, &reading->question.selection, &extent, error);

    if (r < 0)
        return r;
    reading->question.slot = summary_slot_within(
        MAX((extent.end_time - extent.first_time) / (int64_t)reading->request->needs.time_buckets, SECOND));
    return 0;
}

/* Adds to the question what must be left out or scaled. */
static int read_recorders(struct reading *reading, struct error *error)
{
    int r = recorders_read(&reading->server, &reading->question.selection, &reading->recorders, error);

    if (r < 0)
        return r;
    fleet_coverage_measure(&reading->recorders, reading->request->needs.rates, &reading->question,
                           &reading->coverage, &reading->notes);

    /* Later windows that arrive from now on would have no coverage. */
    int64_t end = INT64_MIN;
    VECTOR_FOREACH(each, &reading->recorders.contributions)
        end = MAX(end, each->span.until);
    if (reading->coverage.known)
        reading->question.selection.until = MIN(reading->question.selection.until, end);
    return doubles_exclude(&reading->server, &reading->recorders, &reading->question, &reading->notes, error);
}

static int read_stack_sums(struct reading *reading, struct error *error)
{
    int r = fleet_sums_read(&reading->server, &reading->question, &reading->recorders, &reading->sums, error);

    return reading->sums.count > FLEET_MAX_SUMS ? too_large("stacks", FLEET_MAX_SUMS, error) : r;
}

static int read_groups(struct reading *reading, struct error *error)
{
    CLEANUP(buffer_free) struct buffer rows = {0};
    int r = ask(reading, fleet_sql_groups(&reading->question, MAX_GROUPS + 1), NULL, &rows, error);
    struct reader reader = reader_of(rows.data, rows.size);

    if (!answer_add_groups(&reading->answer, &reader))
        return clickhouse_malformed(error);
    return reading->answer.groups.count > MAX_GROUPS ? too_large("rows", MAX_GROUPS, error) : r;
}

struct definitions {
    const char *table, *columns;
    bool (*add)(struct stack_builder *builder, struct reader *rows);
};

static int read_definitions(struct reading *reading, const struct definitions *kind, const u64_vector *ids,
                            struct stack_builder *builder, struct error *error)
{
    for (size_t first = 0, count = ids->count; first < count; first += IDS_AT_ONCE) {
        CLEANUP(buffer_free) struct buffer rows = {0};
        u64_vector some = {.items = ids->items + first, .count = MIN(count - first, IDS_AT_ONCE)};
        int r = ask(reading, fleet_sql_definitions(kind->table, kind->columns, &reading->question.selection),
                    &some, &rows, error);

        if (r < 0)
            return r;

        struct reader reader = reader_of(rows.data, rows.size);
        if (!kind->add(builder, &reader))
            return clickhouse_malformed(error);
    }
    return 0;
}

static int count_groups(struct reading *reading, struct error *error)
{
    VECTOR_FOREACH(group, &reading->answer.groups)
        group->count = 0;
    VECTOR_FOREACH(sum, &reading->sums) {
        struct answer_group *group = answer_find_group(&reading->answer, sum->group);

        if (!group)
            return error_set(error, -EAGAIN, "samples were deleted while they were being read; ask again");
        group->count += sum->count;
    }
    return 0;
}

static int add_sums_with_stacks(struct reading *reading, struct error *error)
{
    static const struct definitions stacks = {"stacks", "id, frame_ids", stack_builder_add_stacks},
                                    frames = {"frames", FRAME_COLUMNS, stack_builder_add_frames};
    static const struct definitions later_names = {"frames", "id, " SYMBOL_COLUMNS,
                                                   stack_builder_add_later_names};
    struct answer *answer = &reading->answer;
    CLEANUP(stack_builder_destroyp)
    struct stack_builder *builder = stack_builder_create(answer->segment);
    CLEANUP(key_table_free) struct key_table ids = KEY_TABLE(1);

    VECTOR_FOREACH(sum, &reading->sums)
        key_table_intern(&ids, &sum->stack, NULL);

    int r = read_definitions(reading, &stacks, &ids.keys, builder, error);
    if (r == 0)
        r = read_definitions(reading, &frames, stack_builder_frames(builder), builder, error);
    if (r == 0)
        r = read_definitions(reading, &later_names, stack_builder_later_ids(builder), builder, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(sum, &reading->sums) {
        struct answer_group *group = answer_find_group(answer, sum->group);
        uint32_t node = stack_builder_find(builder, sum->stack);

        reading->samples_without_stack += node ? 0 : sum->count;
        answer_add_sum(answer, group, node ?: stack_builder_unknown(builder), sum->count, sum->weight);
    }
    reading->undefined_frames = stack_builder_finish(builder);
    return 0;
}

static void add_sums_without_stacks(struct answer *answer)
{
    CLEANUP(stack_builder_destroyp) struct stack_builder *builder = stack_builder_create(answer->segment);
    uint32_t node = stack_builder_unknown(builder);

    stack_builder_finish(builder);
    VECTOR_FOREACH(group, &answer->groups)
        answer_add_sum(answer, group, node, group->count, group->weight);
}

/* Stacks are asked for before their groups: whatever arrives in between can only add groups. */
static int read_answer(struct reading *reading, struct error *error)
{
    bool with_stacks = reading->question.detail & DETAIL_STACKS;
    int r = settle_span(reading, error);

    if (r == 0 && reading->request->needs.time_buckets > 0)
        r = choose_slot(reading, error);
    if (r == 0)
        r = read_recorders(reading, error);
    if (r == 0 && with_stacks)
        r = read_stack_sums(reading, error);
    if (r == 0)
        r = read_groups(reading, error);
    if (r < 0 || reading->answer.groups.count == 0)
        return r;
    if (reading->coverage.known)
        answer_set_coverage(&reading->answer, reading->coverage.covered);
    if (selection_is_of_wall_time(&reading->question.selection))
        reading->answer.segment->info.covered_events = OFF_CPU_EVENT_NAME "\n";
    if (with_stacks)
        return count_groups(reading, error) ?: add_sums_with_stacks(reading, error);
    add_sums_without_stacks(&reading->answer);
    return 0;
}

static int explain_nothing(struct reading *reading, struct error *error)
{
    struct extent all;
    int r = read_extent(reading, &SELECTION_DEFAULT, &all, error);

    if (r < 0)
        return r;
    if (all.rows == 0)
        return error_set(error, -ENODATA, "no samples match: the fleet store holds none yet");
    return error_set(
        error, -ENODATA,
        "no samples match; the fleet store holds windows from %s to %s; see `perfconvctl list hosts "
        "--fleet --all`, or units or events",
        format_time(all.first_time).text, format_time(all.end_time).text);
}

static void add_notes(const struct reading *reading, struct cursor *cursor)
{
    VECTOR_FOREACH(note, &reading->notes)
        cursor_note(cursor, "%s", *note);
    if (reading->answer.has_heap)
        cursor_note(cursor, "in the fleet store, heap is all that was allocated in the span: it knows of no "
                            "frees, so none of this need be a leak");
    if (reading->samples_without_stack > 0 || reading->undefined_frames > 0)
        cursor_note(cursor,
                    "warning: the fleet store lacks the stacks of %" PRIu64
                    " samples, and %zu frames, which show "
                    "as [unknown]; have rows of its tables been deleted?",
                    reading->samples_without_stack, reading->undefined_frames);
}

/* What the server has not done already. With the times that the user gave, the cursor finds gaps at the ends.
 */
static struct selection rest_of_selection(const struct reading *reading)
{
    const struct selection *asked = reading->request->selection;
    const struct fleet_coverage *coverage = &reading->coverage;
    struct selection rest = {.since = INT64_MIN,
                             .until = INT64_MAX,
                             .binary = asked->binary,
                             .event = asked->event,
                             .through = asked->through,
                             .without = asked->without,
                             .frames = asked->frames};

    if (coverage->known && asked->since != INT64_MIN)
        rest.since = MIN(coverage->windows.since, coverage->covered.since);
    if (coverage->known && asked->until != INT64_MAX && !coverage->is_still_arriving)
        rest.until = MAX(coverage->windows.until, coverage->covered.until);
    return rest;
}

static int open_cursor(struct reading *reading, const char *url, struct cursor **ret, struct error *error)
{
    struct selection rest = rest_of_selection(reading);
    CLEANUP(segment_list_free) segment_list segments = {0};
    AUTO_FREE char *name = xasprintf("the fleet store at %s", url);

    if (!answer_finish(&reading->answer, &segments))
        return clickhouse_malformed(error);
    fleet_coverage_add_segments(&reading->coverage, &segments);

    int r = cursor_open_segments(name, &segments, &rest, &reading->request->limits, ret, error);
    if (r == 0)
        add_notes(reading, *ret);
    return r == -ENODATA ? explain_nothing(reading, error) : r;
}

int fleet_cursor_open(const struct endpoint *endpoint, const struct fleet_request *request,
                      struct cursor **ret, struct error *error)
{
    const struct selection *selection = request->selection;
    CLEANUP(reading_free)
    struct reading reading = {
        .request = request,
        .server.cancelled = request->limits.cancelled,
        .question = {.selection = *selection,
                     .detail =
                         request->needs.detail | (filter_looks_at_stacks(selection) ? DETAIL_STACKS : 0),
                     .slot = request->needs.time_step},
        .memory_at_start = memory_thread_balance(),
    };

    if (selection->run > 0)
        return error_set(error, -EINVAL, "the fleet store has no runs; leave out --run or --fleet");
    if (selection->tids.count > 0)
        return error_set(error, -EINVAL, "the fleet store knows threads by name only; use --comm, not --tid");

    int r = http_client_create(endpoint, &reading.server.http, error);
    if (r == 0)
        r = read_answer(&reading, error);
    if (r == 0)
        r = open_cursor(&reading, endpoint->url, ret, error);
    if (r < 0 && r != -ENODATA)
        error_prefix(error, r == -ENOENT
                                ? "the fleet store lacks its tables, which come with the first samples"
                                : "cannot read the fleet store");
    return r;
}
