/* For formats that write JSON themselves, because a tree of values would take too much memory. */
#pragma once

#include "base/buffer.h"

/* The cursor's text has no control characters. The result is safe within HTML too. */
static inline void json_add_string(struct buffer *buffer, const char *text)
{
    buffer_add_byte(buffer, '"');
    for (; *text; text++)
        if (strchr("\"\\<>&", *text))
            buffer_printf(buffer, "\\u%04x", *text);
        else
            buffer_add_byte(buffer, (uint8_t)*text);
    buffer_add_byte(buffer, '"');
}
