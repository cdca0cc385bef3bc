#include "fleet/fleet_sql.h"

#include <inttypes.h>

#include "base/text.h"
#include "fleet/clickhouse.h"

#define NO_TEXT "''"
#define ALWAYS (~0U)

/* The columns of a group, the details that need each, and what stands in for it otherwise. */
static const struct dimension {
    const char *column;
    unsigned detail;
    const char *blank;
} dimensions[] = {
    {"label_names", DETAIL_PROCESSES, "emptyArrayString()"},
    {"label_values", DETAIL_PROCESSES, "emptyArrayString()"},
    {"event", ALWAYS, NULL},
    {"event_kind", ALWAYS, NULL},
    {"event_unit", ALWAYS, NULL},
    {"thread", DETAIL_THREAD_NAMES, NO_TEXT},
    {"process", DETAIL_PROCESS_NAMES | DETAIL_PROCESSES, NO_TEXT},
    {"pid", DETAIL_PROCESSES, "toUInt32(0)"},
    {"executable", DETAIL_PROCESSES, NO_TEXT},
    {"host", DETAIL_HOSTS | DETAIL_PROCESSES, NO_TEXT},
    {"cgroup", DETAIL_PROCESSES, NO_TEXT},
    {"unit", DETAIL_UNITS | DETAIL_PROCESSES, NO_TEXT},
    {"container", DETAIL_PROCESSES, NO_TEXT},
};

static char *finish(struct buffer *sql)
{
    char *text = xstrdup(buffer_text(sql));

    buffer_free(sql);
    return text;
}

static bool is_wanted(const struct dimension *dimension, unsigned detail)
{
    if ((detail & DETAIL_STACKS) && text_after(dimension->column, "label_"))
        return false;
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

/* Only period is in the index. */
static void add_span(struct buffer *sql, const struct selection *selection)
{
    int64_t since = seconds_of(selection->since), until = seconds_of(selection->until);

    add_days(sql, selection);
    buffer_printf(sql,
                  " AND period >= %" PRId64 " AND period < %" PRId64 " AND toUInt32(time) >= %" PRId64
                  " AND toUInt32(time) < %" PRId64,
                  since - since % (CLICKHOUSE_PERIOD / SECOND), until, since, until);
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

static void add_label(struct buffer *sql, const struct param *label)
{
    if (text_equal(label->name, "host")) {
        add_text(sql, " AND host = ", sql_add_literal, label->value, "");
        return;
    }
    add_text(sql, " AND has(label_names, ", sql_add_literal, label->name, ")");
    add_text(sql, " AND label_values[indexOf(label_names, ", sql_add_literal, label->name, ")]");
    add_text(sql, " = ", sql_add_literal, label->value, "");
}

/* Copies of a row agree in all of these columns, so they can be tested before FINAL reads the arrays. */
static void add_conditions(struct buffer *sql, const struct selection *selection)
{
    buffer_add_text(sql, " PREWHERE ");
    add_span(sql, selection);
    if (selection->event)
        add_text(sql, " AND position(event, ", sql_add_literal, selection->event, ") = 1");
    for (size_t i = 0; i < selection->pids.count; i++)
        buffer_printf(sql, "%s%" PRIu32 "%s", i == 0 ? " AND pid IN (" : "", selection->pids.items[i],
                      i + 1 == selection->pids.count ? ")" : ", ");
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
    VECTOR_FOREACH(label, &selection->labels)
        add_label(sql, label);
}

/* Grouping by one number is several times faster than by the text it stands for. */
static void begin_with_group(struct buffer *sql, const struct fleet_question *question)
{
    buffer_add_text(sql, "SELECT cityHash64(0");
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

    begin_with_group(&sql, question);
    for (size_t i = 0; i < ARRAY_SIZE(dimensions); i++)
        if (is_wanted(&dimensions[i], question->detail))
            buffer_printf(&sql, ", any(%s)", dimensions[i].column);
        else
            buffer_printf(&sql, ", %s AS no_%s", dimensions[i].blank, dimensions[i].column);
    buffer_add_text(&sql,
                    ", min(time), max(time + seconds), max(seconds), sum(total_count), sum(total_weight)"
                    " FROM perfconv.samples FINAL");
    add_conditions(&sql, &question->selection);
    buffer_printf(&sql, " GROUP BY group_id LIMIT %zu", limit);
    return finish(&sql);
}

char *fleet_sql_stack_sums(const struct fleet_question *question, size_t limit)
{
    struct buffer sql = {0};

    begin_with_group(&sql, question);
    buffer_add_text(&sql,
                    ", stack_id, sum(stack_count), sum(stack_weight) FROM perfconv.samples FINAL"
                    " ARRAY JOIN stack_ids AS stack_id, counts AS stack_count, weights AS stack_weight");
    add_conditions(&sql, &question->selection);
    buffer_printf(&sql, " GROUP BY group_id, stack_id LIMIT %zu", limit);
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
