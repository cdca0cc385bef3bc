#include "client/subject_table.h"

#include <ctype.h>

#include "client/cost_text.h"

static bool is_by(const json_t *reply, const char *grouping)
{
    return text_equal(json_text_of(reply, "by"), grouping);
}

/* A daemon of release 0.1.0 gives no "by" in a diff, which is then by function. */
static bool has_functions(const json_t *reply)
{
    return is_by(reply, "function") || is_by(reply, "line") || is_by(reply, "");
}

bool subjects_have_totals(const json_t *reply)
{
    return has_functions(reply) || is_by(reply, "binary");
}

void subjects_name(const json_t *reply, string_vector *ret)
{
    const json_t *rows = json_object_get(reply, "rows");

    function_names_choose(rows, ret);
    for (size_t i = 0; i < ret->count; i++) {
        const json_t *row = json_array_get(rows, i);
        const char *name = json_text_of(row, "name"), *file = json_text_of(row, "file");

        if (is_by(reply, "line") && *file) {
            free(ret->items[i]);
            ret->items[i] =
                xasprintf("%s:%.0f in %s", text_base_name(file), json_number_of(row, "line"), name);
        } else if (is_by(reply, "binary") || !*name) {
            replace_string(&ret->items[i], *name ? json_text_of(row, "path") : "-");
        }
    }
}

void subjects_add_columns(struct table *table, const json_t *reply, unsigned expendable)
{
    const char *by = json_text_of(reply, "by");
    char title[64];

    if (has_functions(reply))
        table_add_column(table, "BINARY", false, expendable);
    if (is_by(reply, "process") || is_by(reply, "thread"))
        table_add_column(table, "PID", true, 0);
    if (is_by(reply, "thread"))
        table_add_column(table, "TID", true, 0);
    if (is_by(reply, "pod"))
        table_add_column(table, "NAMESPACE", false, 0);
    if (is_by(reply, "process")) {
        table_add_column(table, "COMM", false, 0);
        by = "command";
    }
    text_copy(title, sizeof(title), text_after(by, "label:") ?: *by ? by : "function");
    for (char *letter = title; *letter; letter++)
        *letter = isascii(*letter) ? (char)toupper(*letter) : *letter;
    table_add_column(table, title, false, 0);
}

/* The fleet store has no tids, and a row of diff may stand for several processes. */
static void add_id(struct table *table, const json_t *row, const char *key)
{
    if (json_is_number(json_object_get(row, key)))
        table_add_cell(table, STYLE_PLAIN, "%.0f", json_number_of(row, key));
    else
        table_add_cell(table, STYLE_FAINT, "-");
}

void subjects_add_cells(struct table *table, const json_t *reply, const json_t *row, const char *name)
{
    if (has_functions(reply))
        table_add_cell(table, STYLE_FAINT, "%s", json_text_of(row, "binary"));
    if (is_by(reply, "process") || is_by(reply, "thread"))
        add_id(table, row, "pid");
    if (is_by(reply, "thread"))
        add_id(table, row, "tid");
    if (is_by(reply, "pod"))
        table_add_cell(table, STYLE_PLAIN, "%s",
                       *json_text_of(row, "namespace") ? json_text_of(row, "namespace") : "-");
    table_add_cell(table, STYLE_PLAIN, "%s", name);
    if (is_by(reply, "process"))
        table_add_cell(table, STYLE_FAINT, "%s", json_text_of(row, "command_line"));
}
