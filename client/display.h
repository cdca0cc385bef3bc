/* The daemon's JSON on a terminal. All text passes through text_make_printable(). */
#pragma once

#include <jansson.h>

#include "base/text.h"

enum cell_kind {
    CELL_TEXT,
    CELL_NUMBER, /* aligned on the right */
    CELL_TIME,   /* RFC 3339, shown in local time */
};

struct column {
    const char *title;
    const char *key;
    enum cell_kind kind;
};

/* A value as one line, to be freed: an array's items joined by commas, and "-" for nothing. */
char *display_value(const json_t *value, enum cell_kind kind);

/* An array of objects, as a table on stdout. columns ends with an empty one. */
void display_table(const json_t *rows, const struct column *columns);

/* Keeps 0.1 from being printed as 0.10000000000000001. */
#define DISPLAY_PRECISION JSON_REAL_PRECISION(15)

void display_json(const json_t *value);
