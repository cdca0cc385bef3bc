#include "serve/function_query.h"

#include "base/text.h"
#include "query/function_name.h"
#include "serve/json_cost.h"

int function_query_read(struct function_query *asked, struct query *query, enum grouping_kind by,
                        struct error *error)
{
    const char *wanted = params_get(&query->params, "function");

    if (!wanted || !*wanted)
        return error_set(error, -EINVAL, "the parameter 'function' is missing; try function=main");

    int r =
        query_open_cursor(query, (struct needs){.detail = DETAIL_STACKS, .rates = true, .sums = true}, error);
    if (r < 0)
        return r;
    asked->event = cursor_keep_main_event(query->cursor);
    asked->tree = COST_TREE((struct grouping){.kind = by});
    asked->tree.keeps_namesakes_apart = true;
    r = cost_tree_read(&asked->tree, query->cursor, error);
    if (r >= 0)
        r = function_choose(&asked->tree, wanted, &asked->choice, error);
    if (r == -ENODATA && query->selection.frames == FRAMES_APP)
        error_prefix(error, "with --frames app");
    return r;
}

void function_query_free(struct function_query *asked)
{
    function_choice_free(&asked->choice);
    cost_tree_free(&asked->tree);
}

json_t *json_function(const struct function *function)
{
    CLEANUP(buffer_free) struct buffer spelling = {0};
    json_t *object = json_subject(&(struct subject){.name = function->name,
                                                    .function = function,
                                                    .binary = function->binary,
                                                    .file = function->file,
                                                    .line = function->line});

    function_choice_spell(&spelling, function);
    json_object_set_new(object, "function", json_text(buffer_text(&spelling)));
    return object;
}

static void note_namesakes(struct query *query, const struct string_table *places, const char *what)
{
    if (places->strings.count > 1)
        cursor_note(query->cursor,
                    "%zu %s have a function of this name, and they are taken together; for one of them, give "
                    "'%.200s (%.300s)'",
                    places->strings.count, what, params_get(&query->params, "function"),
                    string_table_text(places, 1));
}

/* The paths of those that hold the function. */
static json_t *list_binaries(const struct function_query *asked, struct query *query)
{
    CLEANUP(string_table_free) struct string_table binaries = {0}, files = {0};
    json_t *paths = json_array();

    for (size_t i = 0; i < asked->tree.subjects.count; i++)
        if (asked->choice.row_of_subject.items[i] == asked->choice.chosen) {
            const struct function *function = asked->tree.subjects.items[i].function;

            string_table_intern(&binaries, function->binary->path, NULL);
            string_table_intern(&files, text_base_name(function->file), NULL);
        }
    VECTOR_FOREACH(path, &binaries.strings)
        json_array_append_new(paths, json_text(path->text));
    note_namesakes(query, &binaries, "binaries");
    if (binaries.strings.count == 1)
        note_namesakes(query, &files, "files");
    return paths;
}

json_t *function_query_describe(const struct function_query *asked, struct query *query)
{
    CLEANUP(buffer_free) struct buffer short_name = {0};
    const struct function_choice *choice = &asked->choice;
    struct function function = *choice->functions.items[choice->chosen];
    json_t *head = json_survey(cursor_survey(query->cursor));

    if (choice->instances > 1) {
        function_name_shorten(&short_name, function.name);
        function.name = function.full_name = buffer_text(&short_name);
        cursor_note(query->cursor, "%zu instances of %.200s are taken together", choice->instances,
                    function.name);
    }
    json_object_set_new(head, "cost", json_weight(asked->event, asked->tree.whole.weight));
    json_object_update_missing_new(head, json_function(&function)); /* kind stays the event's */
    json_object_set_new(head, "function_kind", json_string(code_kind_name(function.kind)));
    json_object_set_new(head, "binaries", list_binaries(asked, query));
    json_set_costs(head, asked->event, &choice->cost);
    return head;
}
