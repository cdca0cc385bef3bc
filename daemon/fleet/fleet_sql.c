#include "fleet/fleet_sql.h"

#include <inttypes.h>

#include "base/text.h"
#include "fleet/clickhouse.h"
#include "fleet/sql_text.h"
#include "model/event.h"
#include "model/label_set.h"

#define NO_TEXT "''"
#define HOST_AND_EVENT "cityHash64(host, event)"
#define LABEL_VALUE(name) "label_values[indexOf(label_names, '" name "')]" /* '' if it is absent */
#define ALWAYS (~0U)

/* The columns of a group, the details that need each, and what stands in for it otherwise. */
static const struct dimension {
    const char *column;
    unsigned detail;
    const char *blank;
} dimensions[] = {
    {"label_names", DETAIL_LABELS, "emptyArrayString()"},
    {"label_values", DETAIL_LABELS, "emptyArrayString()"},
    {"event", ALWAYS, NULL},
    {"event_kind", ALWAYS, NULL},
    {"event_unit", ALWAYS, NULL},
    {"thread", DETAIL_THREAD_NAMES, NO_TEXT},
    {"process", DETAIL_PROCESS_NAMES | DETAIL_PROCESSES, NO_TEXT},
    {"pid", DETAIL_PROCESSES, "toUInt32(0)"},
    {"executable", DETAIL_PROCESSES, NO_TEXT},
    {"host", DETAIL_HOSTS | DETAIL_PROCESSES, NO_TEXT},
    {"cgroup", DETAIL_CGROUPS | DETAIL_PROCESSES, NO_TEXT},
    {"unit", DETAIL_UNITS | DETAIL_PROCESSES, NO_TEXT},
    {"container", DETAIL_CONTAINERS | DETAIL_PROCESSES, NO_TEXT},
};

void fleet_question_free(struct fleet_question *question)
{
    VECTOR_FOREACH(exclusion, &question->exclusions)
        vector_free(&exclusion->pids);
    vector_free(&question->exclusions);
    vector_free(&question->scalings);
}

static char *finish(struct buffer *sql)
{
    char *text = xstrdup(buffer_text(sql));

    buffer_free(sql);
    return text;
}

static bool is_wanted(const struct dimension *dimension, unsigned detail)
{
    return dimension->detail == ALWAYS || (dimension->detail & detail);
}

/* Rounded up, and within what a DateTime holds. */
static int64_t seconds_of(int64_t time)
{
    return time <= 0 ? 0 : MIN((time - 1) / SECOND + 1, (int64_t)UINT32_MAX);
}

static void add_days(struct buffer *sql, const struct selection *selection)
{
    buffer_printf(sql, "day >= toDate(%" PRId64 ") AND day <= toDate(%" PRId64 ")",
                  seconds_of(selection->since) * SECOND / DAY, seconds_of(selection->until) * SECOND / DAY);
}

static int64_t period_of(int64_t seconds)
{
    return seconds - seconds % (CLICKHOUSE_PERIOD / SECOND);
}

/* Only period is in the index. */
static void add_span(struct buffer *sql, const struct selection *selection)
{
    int64_t since = seconds_of(selection->since), until = seconds_of(selection->until);

    add_days(sql, selection);
    buffer_printf(sql,
                  " AND period >= %" PRId64 " AND period < %" PRId64 " AND toUInt32(time) >= %" PRId64
                  " AND toUInt32(time) < %" PRId64,
                  period_of(since), until, since, until);
}

/* What was shipped has been made printable, so what it is compared with must be. */
static void add_text(struct buffer *sql, const char *before, void (*add)(struct buffer *, const char *),
                     const char *text, const char *after)
{
    AUTO_FREE char *printable = xstrdup(text);

    text_make_printable(printable);
    buffer_add_text(sql, before);
    add(sql, printable);
    buffer_add_text(sql, after);
}

/* As in query/filter.c, the very text matches too. */
static void add_match(struct buffer *sql, const char *before, const char *column, const char *glob)
{
    buffer_printf(sql, "%s%s", before, column);
    add_text(sql, " = ", sql_add_literal, glob, "");
    if (!strpbrk(glob, "*?[\\"))
        return;
    buffer_printf(sql, " OR match(%s", column);
    add_text(sql, ", ", sql_add_glob, glob, ")");
}

/* Whether the arrays of labels have this value. The caller ends it with what holds if they lack the name. */
static void add_listed_label(struct buffer *sql, const struct param *label)
{
    add_text(sql, "if(has(label_names, ", sql_add_literal, label->name, "), ");
    add_text(sql, "label_values[indexOf(label_names, ", sql_add_literal, label->name, ")]");
    add_text(sql, " = ", sql_add_literal, label->value, ", ");
}

static void add_label(struct buffer *sql, const struct param *label)
{
    if (text_equal(label->name, "host")) {
        add_text(sql, " AND host = ", sql_add_literal, label->value, "");
        return;
    }

    bool is_column = text_equal(label->name, LABEL_CGROUP) || text_equal(label->name, LABEL_UNIT) ||
                     text_equal(label->name, LABEL_CONTAINER);

    buffer_add_text(sql, " AND ");
    add_listed_label(sql, label);
    if (is_column && *label->value) {
        buffer_printf(sql, "%s = ", label->name);
        add_text(sql, "", sql_add_literal, label->value, ")");
    } else {
        buffer_add_text(sql, "0)");
    }
}

static void add_label_glob(struct buffer *sql, const char *value, const char *glob)
{
    if (!glob)
        return;
    buffer_printf(sql, " AND %s != ''", value);
    add_match(sql, " AND (", value, glob);
    buffer_add_text(sql, ")");
}

static void add_pids(struct buffer *sql, const u32_vector *pids)
{
    for (size_t i = 0; i < pids->count; i++)
        buffer_printf(sql, "%s%" PRIu32 "%s", i == 0 ? " AND pid IN (" : "", pids->items[i],
                      i + 1 == pids->count ? ")" : ", ");
}

/* CPU time counts only where waits were recorded too. Release 0.1.0 tells that by its samples alone. */
static void add_wall_time(struct buffer *sql, const struct selection *selection)
{
    buffer_printf(sql,
                  " AND event_unit = %d AND origin GLOBAL IN (SELECT origin FROM perfconv.samples"
                  " WHERE event_kind = %d AND ",
                  UNIT_NANOSECONDS, EVENT_OFF_CPU);
    add_span(sql, selection);
    buffer_add_text(sql, " UNION ALL SELECT origin FROM perfconv.coverage"
                         " WHERE has(events, '" OFF_CPU_EVENT_NAME "') AND ");
    add_days(sql, selection);
    buffer_add_text(sql, ")");
}

/* Copies of a row agree in all of these columns, so they can be tested before FINAL reads the arrays. */
static void add_conditions(struct buffer *sql, const struct selection *selection)
{
    buffer_add_text(sql, " PREWHERE ");
    add_span(sql, selection);
    if (selection_is_of_wall_time(selection))
        add_wall_time(sql, selection);
    else if (selection->event)
        add_text(sql, " AND position(event, ", sql_add_literal, selection->event, ") = 1");
    add_pids(sql, &selection->pids);
    if (selection->comm) {
        add_match(sql, " AND (", "thread", selection->comm);
        add_match(sql, " OR ", "process", selection->comm);
        buffer_add_text(sql, ")");
    }
    if (selection->unit) {
        add_match(sql, " AND (", "unit", selection->unit);
        add_text(sql, " OR unit = concat(", sql_add_literal, selection->unit, ", '.service'))");
    }
    if (selection->cgroup) {
        add_match(sql, " AND (", "cgroup", selection->cgroup);
        buffer_add_text(sql, ")");
    }
    if (selection->container) {
        add_match(sql, " AND container != '' AND (", "container", selection->container);
        if (selection_is_start_of_id(selection->container)) {
            buffer_printf(sql, " OR length(container) = %d", CONTAINER_ID_DIGITS);
            add_text(sql, " AND startsWith(container, ", sql_add_literal, selection->container, ")");
            add_text(sql, " OR startsWith(" LABEL_VALUE(LABEL_CONTAINER_ID) ", ", sql_add_literal,
                     selection->container, ")");
        }
        buffer_add_text(sql, ")");
    }
    add_label_glob(sql, LABEL_VALUE(LABEL_POD), selection->pod);
    add_label_glob(sql, LABEL_VALUE(LABEL_NAMESPACE), selection->namespace);
    VECTOR_FOREACH(label, &selection->labels)
        add_label(sql, label);
}

static void add_question(struct buffer *sql, const struct fleet_question *question)
{
    add_conditions(sql, &question->selection);
    VECTOR_FOREACH(exclusion, &question->exclusions) {
        buffer_printf(
            sql,
            " AND NOT (origin = %" PRIu64 " AND toUInt32(time) >= %" PRId64 " AND toUInt32(time) < %" PRId64,
            exclusion->origin, seconds_of(exclusion->span.since), seconds_of(exclusion->span.until));
        add_pids(sql, &exclusion->pids);
        add_text(sql, " AND event = ", sql_add_literal, exclusion->event, ")");
    }
}

static void add_sum_of_weights(struct buffer *sql, const struct fleet_question *question, const char *column)
{
    if (question->scalings.count == 0) {
        buffer_printf(sql, "sum(%s)", column);
        return;
    }
    buffer_printf(sql, "toUInt64(sum(%s * transform(" HOST_AND_EVENT ", [", column);
    VECTOR_FOREACH(scaling, &question->scalings)
        buffer_printf(sql, "%s%" PRIu64, scaling == question->scalings.items ? "" : ",", scaling->id);
    buffer_add_text(sql, "], [");
    VECTOR_FOREACH(scaling, &question->scalings)
        buffer_printf(sql, "%s%.6f", scaling == question->scalings.items ? "" : ",", scaling->factor);
    buffer_add_text(sql, "], 1.0)))");
}

/* Grouping by one number is several times faster than by the text it stands for. */
static void add_group(struct buffer *sql, const struct fleet_question *question)
{
    buffer_add_text(sql, "cityHash64(0");
    for (size_t i = 0; i < ARRAY_SIZE(dimensions); i++)
        if (is_wanted(&dimensions[i], question->detail))
            buffer_printf(sql, ", %s", dimensions[i].column);
    if (question->slot > 0)
        buffer_printf(sql, ", intDiv(toUInt32(time), %" PRId64 ")", seconds_of(question->slot));
    buffer_add_text(sql, ") AS group_id");
}

char *fleet_sql_extent(const struct selection *selection)
{
    struct buffer sql = {0};

    buffer_add_text(&sql, "SELECT count(), min(time), max(time + seconds) FROM perfconv.samples");
    add_conditions(&sql, selection);
    return finish(&sql);
}

char *fleet_sql_groups(const struct fleet_question *question, size_t limit)
{
    struct buffer sql = {0};

    buffer_add_text(&sql, "SELECT ");
    add_group(&sql, question);
    for (size_t i = 0; i < ARRAY_SIZE(dimensions); i++)
        if (is_wanted(&dimensions[i], question->detail))
            buffer_printf(&sql, ", any(%s)", dimensions[i].column);
        else
            buffer_printf(&sql, ", %s AS no_%s", dimensions[i].blank, dimensions[i].column);
    buffer_add_text(&sql, ", min(time), max(time + seconds), max(seconds), sum(total_count), ");
    add_sum_of_weights(&sql, question, "total_weight");
    buffer_printf(&sql, " FROM perfconv.samples%s", question->detail & DETAIL_STACKS ? "" : " FINAL");
    add_question(&sql, question);
    buffer_printf(&sql, " GROUP BY group_id LIMIT %zu", limit);
    return finish(&sql);
}

char *fleet_sql_copies(const struct fleet_question *question, int64_t until, size_t limit)
{
    struct buffer sql = {0};

    buffer_add_text(&sql, "SELECT origin, sum(total_count), count() != uniqExact(cityHash64(series, time))"
                          " FROM perfconv.samples");
    add_question(&sql, question);
    buffer_printf(&sql, " AND toUInt32(time) < %" PRId64 " GROUP BY origin LIMIT %zu", seconds_of(until),
                  limit);
    return finish(&sql);
}

static void add_rows(struct buffer *sql, const struct single_rows *singles, enum fleet_rows which)
{
    const u64_vector *origins = &singles->but_origins;
    int64_t until = seconds_of(singles->until);

    if (which == ROWS_ALL)
        return;
    if (which == ROWS_OTHER && origins->count == 0) /* for the index */
        buffer_printf(sql, " AND period >= %" PRId64, period_of(until));
    buffer_printf(sql, " AND %s(toUInt32(time) < %" PRId64, which == ROWS_OTHER ? "NOT " : "", until);
    for (size_t i = 0; i < origins->count; i++)
        buffer_printf(sql, "%s%" PRIu64 "%s", i == 0 ? " AND origin NOT IN (" : "", origins->items[i],
                      i + 1 == origins->count ? ")" : ", ");
    buffer_add_text(sql, ")");
}

/* The server spends this query on cache misses in its hash table. Grouping by one key, group XOR stack,
 * halves them. groupBitOr() stands in for any(), whose branch would wait for each miss. */
char *fleet_sql_stack_sums(const struct fleet_question *question, const struct single_rows *singles,
                           enum fleet_rows which, size_t limit)
{
    struct buffer sql = {0};

    buffer_add_text(&sql, "SELECT groupBitOr(");
    add_group(&sql, question);
    buffer_add_text(&sql, "), bitXor(group_id, stack_id) AS sum_id, sum(stack_count), ");
    add_sum_of_weights(&sql, question, "stack_weight");
    buffer_printf(&sql,
                  " FROM perfconv.samples%s"
                  " ARRAY JOIN stack_ids AS stack_id, counts AS stack_count, weights AS stack_weight",
                  which == ROWS_SINGLE ? "" : " FINAL");
    add_question(&sql, question);
    add_rows(&sql, singles, which);
    buffer_printf(&sql, " GROUP BY sum_id LIMIT %zu", limit);
    return finish(&sql);
}

char *fleet_sql_definitions(const char *table, const char *columns, const struct selection *selection)
{
    struct buffer sql = {0};

    buffer_printf(&sql, "SELECT %s FROM perfconv.%s WHERE ", columns, table);
    add_days(&sql, selection);
    buffer_add_text(&sql, " AND id IN wanted LIMIT 1 BY id");
    return finish(&sql);
}

char *fleet_sql_contributions(const struct selection *selection, size_t limit)
{
    struct buffer sql = {0};

    buffer_add_text(&sql, "SELECT host, event, origin, cityHash64(host), " HOST_AND_EVENT
                          ", any(event_kind), min(time),"
                          " max(time + seconds), max(seconds) FROM perfconv.samples");
    add_conditions(&sql, selection);
    buffer_printf(&sql, " GROUP BY host, event, origin LIMIT %zu", limit);
    return finish(&sql);
}

char *fleet_sql_processes(const struct selection *selection, size_t limit)
{
    struct buffer sql = {0};

    buffer_add_text(&sql, "SELECT DISTINCT origin, toUInt64(pid) FROM perfconv.samples");
    add_conditions(&sql, selection);
    buffer_printf(&sql, " WHERE origin IN wanted LIMIT %zu", limit);
    return finish(&sql);
}

/* An enum label_match, for a row of coverage. The host is settled by its having samples. */
static void add_label_match(struct buffer *sql, const struct selection *selection)
{
    buffer_add_text(sql, "toUInt8(arraySort([2");
    VECTOR_FOREACH(label, &selection->labels)
        if (!text_equal(label->name, "host")) {
            buffer_add_text(sql, ", 2 * ");
            add_listed_label(sql, label);
            buffer_add_text(sql, "0.5)");
        }
    buffer_add_text(sql, "])[1])");
}

/* A gap is only known from the segments on both sides of it. */
static void add_coverage_conditions(struct buffer *sql, const struct selection *selection)
{
    struct selection wider = {.since = seconds_of(selection->since) * SECOND - DAY,
                              .until = seconds_of(selection->until) * SECOND + DAY};

    buffer_add_text(sql, " WHERE ");
    add_days(sql, &wider);
    buffer_add_text(sql, " AND cityHash64(host) IN wanted");
}

/* Without FINAL, as a later report of a segment only raises these numbers. A segment that is not near the
 * selection has none of its samples, even with the longest windows and its last report an hour old. */
char *fleet_sql_stretches(const struct selection *selection, size_t limit)
{
    struct buffer sql = {0};

    buffer_add_text(
        &sql,
        "SELECT host, arrayStringConcat(arrayMap(name -> concat(name, '\\n'), events)) AS event_lines, ");
    add_label_match(&sql, selection);
    buffer_printf(&sql,
                  " AS label_match, max(if((multiIf(intDiv(until, 1000000000) < %" PRId64 ", 0,"
                  " intDiv(since, 1000000000) > %" PRId64 ", 2, 1) AS side) = 1, origin, 0)),",
                  seconds_of(selection->since) - 3 * HOUR / SECOND,
                  seconds_of(selection->until) + HOUR / SECOND);
    buffer_add_text(&sql, " min(since), max(until), max(ended), max(seconds),"
                          " any(wall_offset), any(scope), max(notEmpty(loss_counts)) FROM perfconv.coverage");
    add_coverage_conditions(&sql, selection);
    buffer_printf(&sql, " GROUP BY host, event_lines, label_match, side, if(side = 1, id, 0) LIMIT %zu",
                  limit);
    return finish(&sql);
}

char *fleet_sql_losses(const struct selection *selection, size_t limit)
{
    struct buffer sql = {0};

    buffer_add_text(
        &sql, "SELECT intDiv(loss_first, 60000000000) AS minute, loss_cause, loss_event, min(loss_first),"
              " max(loss_last), sum(loss_count) FROM perfconv.coverage FINAL"
              " ARRAY JOIN loss_firsts AS loss_first, loss_lasts AS loss_last, loss_causes AS loss_cause,"
              " loss_events AS loss_event, loss_counts AS loss_count");
    add_coverage_conditions(&sql, selection);
    buffer_printf(&sql,
                  " AND intDiv(loss_last, 1000000000) >= %" PRId64
                  " AND intDiv(loss_first, 1000000000) < %" PRId64 " AND ",
                  seconds_of(selection->since), seconds_of(selection->until));
    add_label_match(&sql, selection);
    buffer_printf(&sql, " > 0 GROUP BY minute, loss_cause, loss_event LIMIT %zu", limit);
    return finish(&sql);
}
