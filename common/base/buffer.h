/* A growable run of bytes to append to. A zeroed buffer is empty. */
#pragma once

#include <string.h>

#include "base/macros.h"

struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

void buffer_free(struct buffer *buffer);
void buffer_grow(struct buffer *buffer, size_t extra);

/* Room for extra bytes at the end. The caller adds what it wrote to buffer->size. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (extra >= buffer->capacity - buffer->size)
        buffer_grow(buffer, extra);
    return buffer->data + buffer->size;
}

static inline void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
    if (size > 0)
        memcpy(buffer_reserve(buffer, size), data, size);
    buffer->size += size;
}

static inline void buffer_add_byte(struct buffer *buffer, uint8_t byte)
{
    *buffer_reserve(buffer, 1) = byte;
    buffer->size++;
}

/* Without its NUL. */
static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

/* Unsigned LEB128, which is also protobuf's varint. Returns its end. */
static inline uint8_t *put_varint(uint8_t *next, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *next++ = (uint8_t)value | 0x80;
    *next = (uint8_t)value;
    return next + 1;
}

static inline void buffer_add_varint(struct buffer *buffer, uint64_t value)
{
    uint8_t *end = put_varint(buffer_reserve(buffer, 10), value);

    buffer->size = (size_t)(end - buffer->data);
}

void buffer_add_varints(struct buffer *buffer, const uint32_t *values, size_t count);

/* The low size bytes of value. */
void buffer_add_big_endian(struct buffer *buffer, uint64_t value, size_t size);
void buffer_add_little_endian(struct buffer *buffer, uint64_t value, size_t size);

void buffer_add_utf8(struct buffer *buffer, uint32_t character);

/* Digits alone, several times faster than buffer_printf(). */
void buffer_add_decimal(struct buffer *buffer, uint64_t value);
void buffer_add_hex(struct buffer *buffer, uint64_t value);

void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF(2);

/* The contents with a NUL after them, valid until the buffer changes. */
char *buffer_text(struct buffer *buffer);

/* Removes the first size bytes. */
void buffer_consume(struct buffer *buffer, size_t size);
