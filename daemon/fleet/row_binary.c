#include "fleet/row_binary.h"

void row_add_text(struct buffer *row, const char *text)
{
    size_t length = strlen(text);

    buffer_add_varint(row, length);
    buffer_add(row, text, length);
}

const char *row_read_text(struct reader *row, struct arena *arena)
{
    uint64_t length = reader_varint(row);
    const void *bytes = reader_bytes(row, length);

    return bytes && length > 0 ? arena_copy(arena, bytes, length) : "";
}

size_t row_read_length(struct reader *row, size_t limit)
{
    uint64_t length = reader_varint(row);

    if (length <= limit)
        return length;
    reader_fail(row);
    return 0;
}
