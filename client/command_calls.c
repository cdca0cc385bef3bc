/* perfconvctl calls. */
#include <stdio.h>

#include "client/cost_text.h"
#include "client/display.h"
#include "client/function_command.h"

#define DEFAULT_ROWS 15

static const struct option_spec options[] = {
    {"limit", "N", .help = "callers to show, and callees, or 0 for all (default: 15)"},
    {"json", .help = "print JSON, with all of them"},
    {0},
};

static void add_self(struct table *table, const json_t *reply)
{
    function_command_add_cost(table, reply, STYLE_FAINT, json_number_of(reply, "self"));
    table_add_cell(table, STYLE_FAINT, "%s", json_text_of(reply, "binary"));
    table_add_cell(table, STYLE_FAINT, "[self]");
}

/* The function's own cost takes its place among the callees. */
static void add_neighbours(const json_t *reply, bool of_callers, size_t limit, const struct screen *screen,
                           struct buffer *out)
{
    CLEANUP(table_free) struct table table = {0};
    CLEANUP(string_vector_free) string_vector names = {0};
    const json_t *rows = json_object_get(reply, of_callers ? "callers" : "callees");
    bool owes_self = !of_callers && json_number_of(reply, "self") > 0;

    buffer_add_byte(out, '\n');
    if (json_array_size(rows) == 0 && !owes_self) {
        screen_add_text(screen, STYLE_FAINT,
                        of_callers ? "No stack has a caller of it." : "It called nothing.", out);
        return;
    }
    table_add_column(&table, "COST", true, 0);
    table_add_column(&table, "SHARE", true, 0);
    table_add_column(&table, "BINARY", false, 1);
    table_add_column(&table, of_callers ? "CALLER" : "CALLEE", false, 0);
    function_names_choose(rows, &names);
    for (size_t i = 0; i < MIN(names.count, limit); i++) {
        const json_t *row = json_array_get(rows, i);

        if (owes_self && json_number_of(reply, "self") >= json_number_of(row, "cost")) {
            add_self(&table, reply);
            owes_self = false;
        }
        function_command_add_cost(&table, reply, STYLE_PLAIN, json_number_of(row, "cost"));
        table_add_cell(&table, STYLE_FAINT, "%s", json_text_of(row, "binary"));
        table_add_cell(&table, STYLE_PLAIN, "%s", names.items[i]);
    }
    if (owes_self)
        add_self(&table, reply);
    table_render(&table, screen, out);
    if (names.count > limit) {
        AUTO_FREE char *text = xasprintf("%zu more; --limit 0 shows all", names.count - limit);

        screen_add_text(screen, STYLE_FAINT, text, out);
    }
}

static int run(const struct arguments *arguments, struct error *error)
{
    CLEANUP(buffer_free) struct buffer out = {0};
    json_auto_t *reply = NULL;
    struct screen screen = screen_measure();
    uint64_t limit = DEFAULT_ROWS;
    int r = params_unsigned(&arguments->options, "limit", 0, UINT32_MAX, &limit, error);

    if (r >= 0)
        r = function_command_ask(arguments, "/v1/calls", &reply, error);
    if (r < 0)
        return r;
    if (params_flag(&arguments->options, "json")) {
        display_json(reply);
        return 0;
    }
    function_command_add_heading(reply, &screen, &out);
    add_neighbours(reply, true, limit ?: SIZE_MAX, &screen, &out);
    add_neighbours(reply, false, limit ?: SIZE_MAX, &screen, &out);
    fputs(buffer_text(&out), stdout);
    return 0;
}

const struct command command_calls = {
    .name = "calls",
    .synopsis = "FUNCTION [--limit N] [--json] [SELECTION]",
    .summary = "Show who calls a function, and what it calls",
    .details = "FUNCTION is a name as top shows it, its last parts, or a glob. C++ needs no parameters.\n"
               "Shares are of the function's total. A recursion counts once for each caller and callee.\n",
    .options = options,
    .takes_selection = true,
    .most_operands = 1,
    .run = run,
};
