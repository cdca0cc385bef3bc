#include "client/display.h"

#include <locale.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "base/buffer.h"
#include "base/time_text.h"
#include "base/vector.h"

#define COLUMN_GAP 2
#define NARROWEST_CUT 20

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

size_t display_measure(const char *text, size_t limit, size_t *bytes)
{
    size_t width = 0, size = strlen(text);

    for (*bytes = 0; *bytes < size;) {
        wchar_t character;
        size_t length = mbrtowc(&character, text + *bytes, size - *bytes, &(mbstate_t){0});
        bool valid = length <= size - *bytes;
        size_t cells = valid && wcwidth(character) >= 0 ? (size_t)wcwidth(character) : 1;

        if (width + cells > limit)
            break;
        width += cells;
        *bytes += valid ? length : 1;
    }
    return width;
}

/* What a terminal has left for the last column, which is the only one that may be cut. */
static size_t room_after(size_t used)
{
    struct winsize size;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_col < used + NARROWEST_CUT)
        return SIZE_MAX;
    return size.ws_col - used;
}

static void print_row(char *const *cells, const struct column *columns, const u64_vector *widths)
{
    size_t used = 0, bytes;

    for (size_t i = 0; i < widths->count; i++) {
        bool last = i + 1 == widths->count;
        size_t width = display_measure(cells[i], SIZE_MAX, &bytes);
        int padding = (int)(widths->items[i] - width);

        if (columns[i].kind == CELL_NUMBER) {
            printf("%*s%s", padding, "", cells[i]);
        } else if (last && width > room_after(used)) {
            display_measure(cells[i], room_after(used) - strlen("..."), &bytes);
            printf("%.*s...", (int)bytes, cells[i]);
        } else {
            printf("%s%*s", cells[i], last ? 0 : padding, "");
        }
        printf("%*s", last ? 0 : COLUMN_GAP, "");
        used += widths->items[i] + COLUMN_GAP;
    }
    putchar('\n');
}

void display_table(const json_t *rows, const struct column *columns)
{
    CLEANUP(string_vector_free) string_vector cells = {0};
    CLEANUP(u64_vector_free) u64_vector widths = {0};
    size_t bytes;

    setlocale(LC_CTYPE, "C.UTF-8"); /* what the text is in, whatever the user's locale */
    for (size_t row = 0; row <= json_array_size(rows); row++)
        for (size_t i = 0; columns[i].title; i++) {
            char *cell = row == 0
                             ? xstrdup(columns[i].title)
                             : display_value(json_object_get(json_array_get(rows, row - 1), columns[i].key),
                                             columns[i].kind);
            size_t width = display_measure(cell, SIZE_MAX, &bytes);
            uint64_t *widest = vector_at(&widths, i);

            *widest = MAX(*widest, width);
            vector_push(&cells, cell);
        }
    for (size_t i = 0; i < cells.count; i += widths.count)
        print_row(cells.items + i, columns, &widths);
}

void display_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | DISPLAY_PRECISION);
    putchar('\n');
}
