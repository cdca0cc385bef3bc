/* perfconvctl source. */
#include <stdio.h>

#include "base/log.h"
#include "client/code_text.h"
#include "client/cost_text.h"
#include "client/display.h"
#include "client/function_command.h"

#define HOT_SHARE 0.1 /* of the function's total */

static const struct option_spec options[] = {
    {"source-dir", "DIR", .help = "look for source files under this folder first; repeatable",
     .repeats = true},
    {"json", .help = "print JSON"},
    {0},
};

static void add_blanks(struct table *table, int count)
{
    while (count-- > 0)
        table_add_cell(table, STYLE_PLAIN, "%s", "");
}

static void add_line(struct table *table, const json_t *reply, const json_t *line, bool has_text)
{
    double self = json_number_of(line, "self"), total = json_number_of(line, "total");
    enum style style = total >= HOT_SHARE * json_number_of(reply, "total") ? STYLE_STRONG : STYLE_PLAIN;

    table_add_cell(table, style, "%s", self > 0 ? cost_text(reply, self).text : "");
    if (total > 0)
        function_command_add_cost(table, reply, style, total);
    else
        add_blanks(table, 2);
    if (json_number_of(line, "line") > 0)
        table_add_cell(table, STYLE_FAINT, "%.0f", json_number_of(line, "line"));
    else
        table_add_cell(table, STYLE_FAINT, "?");
    if (has_text)
        table_add_cell(table, style, "%s", json_text_of(line, "text"));
}

static void add_file(const json_t *reply, const json_t *file, const struct screen *screen, struct buffer *out)
{
    CLEANUP(table_free) struct table table = {0};
    const json_t *lines = json_object_get(file, "lines");
    const char *path = json_text_of(file, "path"), *read_from = json_text_of(file, "read_from");
    double previous = 0;

    buffer_add_byte(out, '\n');
    screen_add_text(screen, STYLE_PLAIN, *read_from ? read_from : *path ? path : "[unknown file]", out);
    table_add_column(&table, "SELF", true, 1);
    table_add_column(&table, "TOTAL", true, 0);
    table_add_column(&table, "TOTAL%", true, 2);
    table_add_column(&table, "LINE", true, 0);
    if (*read_from)
        table_add_column(&table, "SOURCE", false, 0);
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const json_t *line = json_array_get(lines, i);

        if (*read_from && previous > 0 && json_number_of(line, "line") > previous + 1) {
            add_blanks(&table, 3);
            table_add_cell(&table, STYLE_FAINT, "...");
            add_blanks(&table, 1);
        }
        add_line(&table, reply, line, *read_from);
        previous = json_number_of(line, "line");
    }
    table_render(&table, screen, out);
}

static int run(const struct arguments *arguments, struct error *error)
{
    CLEANUP(code_folders_free) struct code_folders folders = {0};
    CLEANUP(buffer_free) struct buffer out = {0};
    json_auto_t *reply = NULL;
    struct screen screen = screen_measure();
    int r = code_folders_parse(&arguments->options, &folders, error);

    if (r >= 0)
        r = function_command_ask(arguments, "/v1/source", &reply, error);
    if (r < 0)
        return r;
    code_text_add(reply, &folders);

    const json_t *files = json_object_get(reply, "files");
    function_command_add_heading(reply, &screen, &out);
    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);

        if (*json_text_of(file, "warning"))
            log_warning("%s", json_text_of(file, "warning"));
        add_file(reply, file, &screen, &out);
    }
    if (params_flag(&arguments->options, "json"))
        display_json(reply);
    else
        fputs(buffer_text(&out), stdout);
    return 0;
}

const struct command command_source = {
    .name = "source",
    .synopsis = "FUNCTION [--source-dir DIR]... [--json] [SELECTION]",
    .summary = "Show a function's source, with the cost of each line",
    .details =
        "FUNCTION is as for calls. The text is read here, with your access; without it, only lines and\n"
        "costs are shown. A line's TOTAL includes what it calls.\n",
    .options = options,
    .takes_selection = true,
    .most_operands = 1,
    .run = run,
};
