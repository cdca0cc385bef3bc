/* Streams a protobuf message. Messages written one after another read as one, with their repeated fields
 * joined, so a large message goes out as many small ones of the same type. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/buffer.h"

static inline void protobuf_add(struct buffer *buffer, const ProtobufCMessage *message)
{
    uint8_t *room = buffer_reserve(buffer, protobuf_c_message_get_packed_size(message));

    buffer->size += protobuf_c_message_pack(message, room);
}

/* How much of some UTF-8 fits in so many bytes. Readers refuse a string that ends within a character. */
static inline size_t protobuf_text_length(const char *text, size_t limit)
{
    size_t length = strnlen(text, MIN(limit, (size_t)PTRDIFF_MAX));

    while (length > 0 && ((uint8_t)text[length] & 0xc0) == 0x80)
        length--;
    return length;
}

/* Makes one item the whole of a repeated field. */
#define PROTOBUF_SET_ONE(message, field, item) \
    ((message).n_##field = 1, (message).field = &(__typeof__(*(message).field)){item})

/* For the messages that make up nearly all of a large export, stacks and samples, on which protobuf-c would
 * spend a third of its time. */

static inline uint32_t protobuf_number_key(uint32_t field)
{
    return field << 3;
}

static inline void protobuf_add_number(struct buffer *buffer, uint32_t field, uint64_t value)
{
    buffer_add_varint(buffer, protobuf_number_key(field));
    buffer_add_varint(buffer, value);
}

static inline void protobuf_add_fixed64(struct buffer *buffer, uint32_t field, uint64_t value)
{
    buffer_add_varint(buffer, (uint64_t)field << 3 | PROTOBUF_C_WIRE_TYPE_64BIT);
    buffer_add_little_endian(buffer, value, sizeof(value));
}

/* So many bytes must follow. */
static inline void protobuf_begin_bytes(struct buffer *buffer, uint32_t field, size_t size)
{
    buffer_add_varint(buffer, (uint64_t)field << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    buffer_add_varint(buffer, size);
}

static inline void protobuf_add_bytes(struct buffer *buffer, uint32_t field, const void *data, size_t size)
{
    protobuf_begin_bytes(buffer, field, size);
    buffer_add(buffer, data, size);
}

static inline void protobuf_add_text(struct buffer *buffer, uint32_t field, const char *text)
{
    protobuf_add_bytes(buffer, field, text, strlen(text));
}

/* The only item of a repeated field. */
static inline void protobuf_add_packed_number(struct buffer *buffer, uint32_t field, uint64_t value)
{
    uint8_t bytes[10];

    protobuf_add_bytes(buffer, field, bytes, (size_t)(put_varint(bytes, value) - bytes));
}

/* A message, or packed numbers. Empties contents. */
static inline void protobuf_move_bytes(struct buffer *buffer, uint32_t field, struct buffer *contents)
{
    protobuf_add_bytes(buffer, field, contents->data, contents->size);
    contents->size = 0;
}
