/* Where the lines of a script begin. The source is added piece by piece, and is not kept. */
#pragma once

#include "base/reader.h"
#include "base/vector.h"

/* A zeroed index is empty. Positions and lengths count UTF-16 units, as JavaScript does. */
struct line_index {
    u32_vector starts; /* of each line but the first */
    uint32_t length;   /* of the source that it covers */
    bool after_return; /* that ends in a carriage return */
};

#define LINE_INDEX_MAX_LINES (2 * MIB)

/* width is 1 for Latin-1, and 2 for UTF-16. What comes after the last line that fits is left out. */
void line_index_add(struct line_index *index, struct reader source, size_t width);

/* From 1; or 0 if the position is beyond what is covered. */
uint32_t line_index_find(const struct line_index *index, uint32_t position);
