/* A table that adapts to where it is shown. On a terminal, columns are dropped and cut until it fits, and it
 * has colours unless NO_COLOR is set. Anywhere else it is plain and whole. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

struct screen {
    size_t width, height; /* SIZE_MAX if stdout is no terminal */
    bool colours;
};

struct screen screen_measure(void);

enum style {
    STYLE_PLAIN,
    STYLE_STRONG,
    STYLE_FAINT,
    STYLE_BAD,
    STYLE_GOOD,
};

struct table_column {
    char *title;
    bool is_number;
    unsigned expendable; /* the highest is dropped first; 0 stays */
    size_t width;
};

struct table_cell {
    char *text;
    enum style style;
};

/* A zeroed table is empty. */
struct table {
    VECTOR(struct table_column) columns;
    VECTOR(struct table_cell) cells;
};

/* All columns come first, and then the cells, row by row. Text is made printable. */
void table_add_column(struct table *table, const char *title, bool is_number, unsigned expendable);
void table_add_cell(struct table *table, enum style style, const char *format, ...) PRINTF(3);

void table_render(struct table *table, const struct screen *screen, struct buffer *out);
void table_free(struct table *table);

/* A sentence above or below a table, broken into lines that fit. */
void screen_add_text(const struct screen *screen, enum style style, const char *text, struct buffer *out);
