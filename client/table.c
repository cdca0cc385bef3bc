#include "client/table.h"

#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "base/text.h"

#define GAP 2
#define ELLIPSIS "..."
#define NARROWEST_CUT 19        /* a date and time */
#define ROOM_FOR_LAST_COLUMN 28 /* others are dropped to leave it this much */

struct screen screen_measure(void)
{
    const char *no_color = getenv("NO_COLOR"), *terminal = getenv("TERM");
    struct winsize size = {0};

    setlocale(LC_CTYPE, "C.UTF-8"); /* what the text is in, whatever the user's locale */
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0)
        return (struct screen){SIZE_MAX, SIZE_MAX, false};
    return (struct screen){size.ws_col > 0 ? size.ws_col : 80, size.ws_row > 0 ? size.ws_row : 24,
                           !(no_color && *no_color) && !(terminal && text_equal(terminal, "dumb"))};
}

/* Returns the width of the longest start of text that fits into limit cells, and its bytes. */
static size_t measure(const char *text, size_t limit, size_t *bytes)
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

static size_t width_of(const char *text)
{
    size_t bytes;

    return measure(text, SIZE_MAX, &bytes);
}

void table_add_column(struct table *table, const char *title, bool is_number, unsigned expendable)
{
    char *copy = xstrdup(title);

    text_make_printable(copy);
    vector_push(&table->columns, (struct table_column){copy, is_number, expendable, width_of(copy)});
}

void table_add_cell(struct table *table, enum style style, const char *format, ...)
{
    struct table_column *column = &table->columns.items[table->cells.count % table->columns.count];
    va_list arguments;
    char *text;

    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        abort();
    va_end(arguments);
    text_make_printable(text);
    column->width = MAX(column->width, width_of(text));
    vector_push(&table->cells, (struct table_cell){text, style});
}

/* Sets the width of a dropped column to 0. */
static void fit_columns(struct table *table, size_t width)
{
    struct table_column *last = &table->columns.items[table->columns.count - 1];
    size_t used = 0, wanted = 0;

    VECTOR_FOREACH(column, &table->columns)
        wanted += column->width + GAP;
    for (struct table_column *column = table->columns.items; column < last; column++) {
        if (!column->is_number && wanted > width + GAP)
            column->width = MIN(column->width, MAX(width / 5, NARROWEST_CUT));
        used += column->width + GAP;
    }
    while (used + MIN(last->width, ROOM_FOR_LAST_COLUMN) > width) {
        struct table_column *worst = NULL;

        for (struct table_column *column = table->columns.items; column < last; column++)
            if (column->width > 0 && column->expendable > (worst ? worst->expendable : 0))
                worst = column;
        if (!worst)
            break;
        used -= worst->width + GAP;
        worst->width = 0;
    }

    size_t left = width;
    VECTOR_FOREACH(column, &table->columns) {
        column->width = MIN(column->width, left);
        left -= column->width > 0 ? MIN(column->width + GAP, left) : 0;
    }
}

static void add_styled(const struct screen *screen, enum style style, const char *text, size_t size,
                       const char *suffix, struct buffer *out)
{
    static const char *const codes[] = {
        [STYLE_STRONG] = "1", [STYLE_FAINT] = "2", [STYLE_BAD] = "31", [STYLE_GOOD] = "32"};
    bool styled = screen->colours && style != STYLE_PLAIN;

    if (styled)
        buffer_printf(out, "\033[%sm", codes[style]);
    buffer_add(out, text, size);
    buffer_printf(out, "%s%s", suffix, styled ? "\033[m" : "");
}

/* Blanks are owed until more text follows, so that no line ends with any. */
static void add_cell(const struct screen *screen, const struct table_column *column, const char *text,
                     enum style style, size_t *blanks, struct buffer *out)
{
    size_t bytes, width = measure(text, column->width, &bytes);
    const char *suffix = text[bytes] && column->width > strlen(ELLIPSIS) ? ELLIPSIS : "";

    if (*suffix)
        width = measure(text, column->width - strlen(suffix), &bytes) + strlen(suffix);
    *blanks += column->is_number ? column->width - width : 0;
    if (*text) {
        buffer_printf(out, "%*s", (int)*blanks, "");
        add_styled(screen, style, text, bytes, suffix, out);
        *blanks = 0;
    }
    *blanks += GAP + (column->is_number ? 0 : column->width - width);
}

void table_render(struct table *table, const struct screen *screen, struct buffer *out)
{
    size_t columns = table->columns.count;

    if (screen->width != SIZE_MAX)
        fit_columns(table, screen->width);
    for (size_t row = 0; row <= table->cells.count / columns; row++) {
        size_t blanks = 0;

        for (size_t i = 0; i < columns; i++) {
            const struct table_column *column = &table->columns.items[i];
            const struct table_cell *cell = row > 0 ? &table->cells.items[(row - 1) * columns + i] : NULL;

            if (column->width > 0)
                add_cell(screen, column, cell ? cell->text : column->title, cell ? cell->style : STYLE_STRONG,
                         &blanks, out);
        }
        buffer_add_byte(out, '\n');
    }
}

void table_free(struct table *table)
{
    VECTOR_FOREACH(cell, &table->cells)
        free(cell->text);
    vector_free(&table->cells);
    VECTOR_FOREACH(column, &table->columns)
        free(column->title);
    vector_free(&table->columns);
}

void screen_add_text(const struct screen *screen, enum style style, const char *text, struct buffer *out)
{
    AUTO_FREE char *printable = xstrdup(text);

    text_make_printable(printable);
    for (const char *line = printable; *line; line += strspn(line, " ")) {
        size_t bytes;

        measure(line, MAX(screen->width, 2), &bytes);

        const char *blank = line[bytes] ? memrchr(line, ' ', bytes + 1) : NULL;
        if (blank)
            bytes = (size_t)(blank - line);
        add_styled(screen, style, line, bytes, "", out);
        buffer_add_byte(out, '\n');
        line += bytes;
    }
}
