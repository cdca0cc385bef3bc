/* The one way to read bytes from outside. A read past the end yields zeroes and sets failed, which stays
 * set, so a parser reads a whole structure and checks once. Integers are little-endian. */
#pragma once

#include <string.h>

#include "base/macros.h"

struct reader {
    const uint8_t *data;
    size_t size;
    size_t position;
    bool failed;
};

static inline struct reader reader_of(const void *data, size_t size)
{
    return (struct reader){.data = data, .size = size};
}

static inline size_t reader_left(const struct reader *reader)
{
    return reader->size - reader->position;
}

static inline void reader_fail(struct reader *reader)
{
    reader->failed = true;
    reader->position = reader->size;
}

static inline void reader_seek(struct reader *reader, uint64_t position)
{
    if (reader->failed || position > reader->size)
        reader_fail(reader);
    else
        reader->position = position;
}

/* Steps over size bytes and returns them, or NULL. */
static inline const void *reader_bytes(struct reader *reader, uint64_t size)
{
    if (size > reader_left(reader) || !reader->data) {
        reader->failed |= size > 0;
        reader->position = reader->size;
        return NULL;
    }
    reader->position += size;
    return reader->data + reader->position - size;
}

static inline void reader_copy(struct reader *reader, void *destination, size_t size)
{
    const void *bytes = reader_bytes(reader, size);

    if (bytes)
        memcpy(destination, bytes, size);
    else
        memset(destination, 0, size);
}

/* Steps over size bytes and returns a reader of them alone. */
static inline struct reader reader_slice(struct reader *reader, uint64_t size)
{
    const void *bytes = reader_bytes(reader, size);

    return bytes ? reader_of(bytes, size) : (struct reader){.failed = reader->failed};
}

/* size is at most 8. */
static inline uint64_t reader_unsigned(struct reader *reader, size_t size)
{
    uint64_t value = 0;

    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the host must be little-endian");
    reader_copy(reader, &value, size);
    return value;
}

static inline uint8_t reader_u8(struct reader *reader)
{
    return (uint8_t)reader_unsigned(reader, 1);
}

static inline uint16_t reader_u16(struct reader *reader)
{
    return (uint16_t)reader_unsigned(reader, 2);
}

static inline uint32_t reader_u32(struct reader *reader)
{
    return (uint32_t)reader_unsigned(reader, 4);
}

static inline uint64_t reader_u64(struct reader *reader)
{
    return reader_unsigned(reader, 8);
}

/* Unsigned LEB128. */
static inline uint64_t reader_varint(struct reader *reader)
{
    uint64_t value = 0;

    if (reader->position < reader->size && reader->data[reader->position] < 0x80)
        return reader->data[reader->position++];
    for (unsigned shift = 0; shift < 64 && reader->position < reader->size; shift += 7) {
        uint8_t byte = reader->data[reader->position++];

        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    reader_fail(reader);
    return 0;
}

/* Signed LEB128. */
int64_t reader_signed_varint(struct reader *reader);
uint64_t reader_big_endian(struct reader *reader, size_t size);

/* Text up to a NUL, in place; "" if there is no NUL. */
const char *reader_string(struct reader *reader);
