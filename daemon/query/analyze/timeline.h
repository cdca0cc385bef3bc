/* The cost of one event against time, for the busiest process names and for the rest together. */
#pragma once

#include "base/intern.h"
#include "query/cursor.h"

struct series {
    const char *name; /* NULL for the rest */
    double size;      /* the sum of values; for heap, their peak */
    double *values;   /* weight in each bucket; for heap, the bytes live at its end */
};

struct timeline {
    int64_t start, width; /* start is a multiple of width, at or before the survey's since */
    size_t buckets;
    VECTOR(struct series) series; /* largest first, and the rest last if there is any */
    struct string_table names;
    struct arena values;
};

/* Reads a cursor that is narrowed to one event. Widths are round, so there may be only half as many buckets
 * as allowed. */
int timeline_compute(struct cursor *cursor, size_t most_buckets, size_t most_names, struct timeline *ret,
                     struct error *error);
void timeline_free(struct timeline *timeline);
