/* ClickHouse's RowBinary format. Numbers are little-endian, and a string or an array begins with its length
 * as a varint. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/reader.h"

static inline void row_add_number(struct buffer *row, uint64_t value, size_t size)
{
    memcpy(buffer_reserve(row, sizeof(value)), &value, sizeof(value));
    row->size += size;
}

void row_add_text(struct buffer *row, const char *text);
const char *row_read_text(struct reader *row, struct arena *arena);

/* The length of an array, which fails the reader if it is above the limit. */
size_t row_read_length(struct reader *row, size_t limit);
