#include "base/reader.h"

int64_t reader_signed_varint(struct reader *reader)
{
    size_t start = reader->position;
    uint64_t value = reader_varint(reader);
    size_t bits = 7 * (reader->position - start);

    if (!reader->failed && bits > 0 && bits < 64 && value >> (bits - 1))
        value |= UINT64_MAX << bits;
    return (int64_t)value;
}

uint64_t reader_big_endian(struct reader *reader, size_t size)
{
    const uint8_t *bytes = reader_bytes(reader, size);
    uint64_t value = 0;

    for (size_t i = 0; bytes && i < size; i++)
        value = value << 8 | bytes[i];
    return value;
}

const char *reader_string(struct reader *reader)
{
    size_t left = reader_left(reader);
    size_t length = left > 0 ? strnlen((const char *)reader->data + reader->position, left) : 0;
    const char *text = reader_bytes(reader, length + 1);

    return text ? text : "";
}
