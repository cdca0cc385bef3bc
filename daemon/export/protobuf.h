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

/* Makes one item the whole of a repeated field. */
#define PROTOBUF_SET_ONE(message, field, item) \
    ((message).n_##field = 1, (message).field = &(__typeof__(*(message).field)){item})
