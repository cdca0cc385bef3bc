/* The executable mappings of one process. A copy shares its memory with the original, but for the parts that
 * either of them changes. A zeroed space is empty. */
#pragma once

#include "binary/binary.h"
#include "model/trace.h"

struct mapping {
    uint64_t start, end;
    uint64_t offset; /* in the file, of start */
    struct binary *binary;
};

struct address_space {
    VECTOR(struct mapping_chunk *) chunks; /* in order, without overlaps */
    size_t count;                          /* of mappings */
};

/* Holds the binary for as long as any part of the mapping is left. */
void address_space_map(struct address_space *space, struct mapping mapping);
void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end);
void address_space_copy(struct address_space *space, const struct address_space *original);
void address_space_clear(struct address_space *space);

/* The mapping at an address, and the first at or after it. Valid until the space changes; or NULL. */
const struct mapping *address_space_find(const struct address_space *space, uint64_t address);
const struct mapping *address_space_next(const struct address_space *space, uint64_t address);

/* Where the last mapping ends, or 0. */
uint64_t address_space_end(const struct address_space *space);

#define ADDRESS_SPACE_FOREACH(item, space)                                \
    for (const struct mapping *item = address_space_next(space, 0); item; \
         item = address_space_next(space, (item)->end))

/* Converts a run-time address, and loads the binary on first use. False if the file has nothing there. */
static inline bool mapping_frame(const struct mapping *mapping, uint64_t address, struct frame *ret)
{
    struct binary *binary = mapping->binary;
    uint64_t offset = address - mapping->start + mapping->offset;

    if (!binary->loaded)
        binary_load(binary);
    *ret = (struct frame){binary, .address = binary->address_kind == ADDRESS_RUN_TIME ? address : offset};
    return !binary->image || image_address_of_offset(binary->image, offset, &ret->address);
}
