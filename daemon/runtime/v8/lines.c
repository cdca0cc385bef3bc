#include "runtime/v8/lines.h"

#define LINE_SEPARATOR 0x2028
#define PARAGRAPH_SEPARATOR 0x2029

void line_index_add(struct line_index *index, struct reader source, size_t width)
{
    width = width == 2 ? 2 : 1;
    while (reader_left(&source) >= width && index->starts.count < LINE_INDEX_MAX_LINES) {
        uint16_t unit = width == 2 ? reader_u16(&source) : reader_u8(&source);

        index->length++;
        if (unit == '\n' && index->after_return)
            index->starts.items[index->starts.count - 1] = index->length;
        else if (unit == '\n' || unit == '\r' || unit == LINE_SEPARATOR || unit == PARAGRAPH_SEPARATOR)
            vector_push(&index->starts, index->length);
        index->after_return = unit == '\r';
    }
}

uint32_t line_index_find(const struct line_index *index, uint32_t position)
{
    return position <= index->length && index->length > 0
               ? 1 + (uint32_t)VECTOR_PARTITION(&index->starts, start, *start <= position)
               : 0;
}
