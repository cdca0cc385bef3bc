#include "base/buffer.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/vector.h"

void buffer_free(struct buffer *buffer)
{
    memory_resize(buffer->data, buffer->capacity, 0);
    *buffer = (struct buffer){0};
}

void buffer_grow(struct buffer *buffer, size_t extra)
{
    buffer->data = vector_grow(buffer->data, &buffer->capacity, MAX(buffer->size + extra + 1, 64), 1);
}

void buffer_add_varints(struct buffer *buffer, const uint32_t *values, size_t count)
{
    uint8_t *next = buffer_reserve(buffer, 5 * count);

    for (size_t i = 0; i < count; i++)
        next = put_varint(next, values[i]);
    buffer->size = (size_t)(next - buffer->data);
}

void buffer_add_big_endian(struct buffer *buffer, uint64_t value, size_t size)
{
    uint8_t *bytes = buffer_reserve(buffer, size);

    for (size_t i = size; i-- > 0; value >>= 8)
        bytes[i] = (uint8_t)value;
    buffer->size += size;
}

void buffer_add_little_endian(struct buffer *buffer, uint64_t value, size_t size)
{
    uint8_t *bytes = buffer_reserve(buffer, size);

    for (size_t i = 0; i < size; i++, value >>= 8)
        bytes[i] = (uint8_t)value;
    buffer->size += size;
}

static inline void add_digits(struct buffer *buffer, uint64_t value, unsigned base)
{
    char digits[20];
    size_t first = sizeof(digits);

    do {
        digits[--first] = "0123456789abcdef"[value % base];
        value /= base;
    } while (value > 0);
    buffer_add(buffer, digits + first, sizeof(digits) - first);
}

void buffer_add_utf8(struct buffer *buffer, uint32_t character)
{
    unsigned more = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;

    buffer_add_byte(buffer, (uint8_t)((more ? 0xff80 >> more : 0) | character >> 6 * more));
    while (more-- > 0)
        buffer_add_byte(buffer, 0x80 | (character >> 6 * more & 0x3f));
}

void buffer_add_decimal(struct buffer *buffer, uint64_t value)
{
    add_digits(buffer, value, 10);
}

void buffer_add_hex(struct buffer *buffer, uint64_t value)
{
    add_digits(buffer, value, 16);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    for (size_t room = 128;;) {
        va_list arguments;

        va_start(arguments, format);
        int length = vsnprintf((char *)buffer_reserve(buffer, room), room, format, arguments);
        va_end(arguments);
        assert(length >= 0);
        if ((size_t)length < room) {
            buffer->size += (size_t)length;
            return;
        }
        room = (size_t)length + 1;
    }
}

char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return (char *)buffer->data;
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    assert(size <= buffer->size);
    buffer->size -= size;
    if (buffer->size > 0)
        memmove(buffer->data, buffer->data + size, buffer->size);
}
