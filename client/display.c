#include "client/display.h"

#include <stdio.h>

#include "base/buffer.h"
#include "base/time_text.h"
#include "client/table.h"

static void add_scalar(struct buffer *text, const json_t *value, enum cell_kind kind)
{
    const char *string = json_string_value(value);
    struct error ignored;
    int64_t time;

    if (string && kind == CELL_TIME && parse_time(string, 0, &time, &ignored) == 0)
        buffer_add_text(text, format_time(time).text);
    else if (string)
        buffer_add_text(text, string);
    else if (json_is_integer(value))
        buffer_printf(text, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_boolean(value))
        buffer_add_text(text, json_is_true(value) ? "yes" : "no");
}

char *display_value(const json_t *value, enum cell_kind kind)
{
    CLEANUP(buffer_free) struct buffer text = {0};

    add_scalar(&text, value, kind);
    for (size_t i = 0; i < json_array_size(value); i++) {
        buffer_add_text(&text, i > 0 ? ", " : "");
        add_scalar(&text, json_array_get(value, i), kind);
    }
    text_make_printable(buffer_text(&text));
    return xstrdup(text.size > 0 ? buffer_text(&text) : "-");
}

void display_table(const json_t *rows, const struct column *columns)
{
    CLEANUP(table_free) struct table table = {0};
    CLEANUP(buffer_free) struct buffer out = {0};
    struct screen screen = screen_measure();

    for (const struct column *column = columns; column->title; column++)
        table_add_column(&table, column->title, column->kind == CELL_NUMBER, column->kind == CELL_TIME);
    for (size_t row = 0; row < json_array_size(rows); row++)
        for (const struct column *column = columns; column->title; column++) {
            AUTO_FREE char *cell =
                display_value(json_object_get(json_array_get(rows, row), column->key), column->kind);

            table_add_cell(&table, STYLE_PLAIN, "%s", cell);
        }
    table_render(&table, &screen, &out);
    fputs(buffer_text(&out), stdout);
}

void display_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | DISPLAY_PRECISION);
    putchar('\n');
}
