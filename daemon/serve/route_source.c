/* /v1/source: what each line of one function cost. The daemon never opens a source file; clients do. */
#include "base/text.h"
#include "serve/function_query.h"
#include "serve/json_cost.h"

struct line {
    const char *file;
    uint32_t number;
    struct cost_row cost;
    struct cost_row file_cost;
    uint32_t file_row;
};

typedef VECTOR(struct line) line_vector;

/* The costliest file first. */
static int compare_lines(const void *left, const void *right)
{
    const struct line *a = left, *b = right;

    return COMPARE(b->file_cost.total.weight, a->file_cost.total.weight)
               ?: COMPARE(a->file_row, b->file_row) ?: COMPARE(a->number, b->number);
}

/* Row 0, of lines as of files, takes all other functions. */
static void sum_lines(const struct function_query *asked, line_vector *ret)
{
    CLEANUP(u32_vector_free) u32_vector line_of_subject = {0}, file_of_subject = {0};
    CLEANUP(cost_rows_free) cost_rows line_costs = {0}, file_costs = {0};
    CLEANUP(key_table_free) struct key_table lines = KEY_TABLE(1);
    CLEANUP(string_table_free) struct string_table files = {0};

    for (size_t i = 0; i < asked->tree.subjects.count; i++) {
        const struct subject *subject = &asked->tree.subjects.items[i];
        uint32_t file = 0, line = 0;
        bool added = false;

        if (asked->choice.row_of_subject.items[i] == asked->choice.chosen) {
            file = string_table_intern(&files, subject->file, NULL) + 1;
            line = pair_intern(&lines, file, subject->line, &added);
        }
        if (added)
            vector_push(ret, (struct line){subject->file, subject->line, .file_row = file});
        vector_push(&line_of_subject, line);
        vector_push(&file_of_subject, file);
    }
    cost_tree_sum(&asked->tree, line_of_subject.items, &line_costs);
    cost_tree_sum(&asked->tree, file_of_subject.items, &file_costs);
    for (size_t i = 0; i < ret->count; i++) {
        ret->items[i].cost = *vector_at(&line_costs, i + 1);
        ret->items[i].file_cost = *vector_at(&file_costs, ret->items[i].file_row);
    }
    vector_sort(ret, compare_lines);
}

/* Where the function is declared, if that is in this file. Namesakes may be in several. */
static uint32_t find_declaration(const struct function_query *asked, const char *file)
{
    for (size_t i = 0; i < asked->tree.subjects.count; i++) {
        const struct function *function = asked->tree.subjects.items[i].function;

        if (asked->choice.row_of_subject.items[i] == asked->choice.chosen && function->line > 0 &&
            text_equal(function->file, file))
            return function->line;
    }
    return 0;
}

static json_t *list_files(const struct function_query *asked)
{
    line_vector lines = {0};
    json_t *files = json_array(), *rows = NULL;

    sum_lines(asked, &lines);
    VECTOR_FOREACH(line, &lines) {
        if (line == lines.items || line->file_row != line[-1].file_row) {
            json_t *file = json_pack("{s:o, s:o}", "path", json_text(line->file), "line",
                                     json_count(find_declaration(asked, line->file)));

            json_set_costs(file, asked->event, &line->file_cost);
            json_object_set_new(file, "lines", rows = json_array());
            json_array_append_new(files, file);
        }

        json_t *row = json_pack("{s:o}", "line", json_count(line->number));
        json_set_costs(row, asked->event, &line->cost);
        json_array_append_new(rows, row);
    }
    vector_free(&lines);
    return files;
}

static int answer(struct query *query, struct error *error)
{
    CLEANUP(function_query_free) struct function_query asked = {0};
    int r = function_query_read(&asked, query, BY_LINE, error);

    if (r < 0)
        return r;

    json_t *reply = function_query_describe(&asked, query);
    json_object_set_new(reply, "first", json_time(cursor_survey(query->cursor)->first_time));
    json_object_set_new(reply, "files", list_files(&asked));
    return json_write_costs(reply, &query->output, error);
}

const struct route route_source = {
    .path = "/v1/source",
    .params = (const char *const[]){"function", NULL},
    .takes_selection = true,
    .answer = answer,
};
