/* The machine code of the function in which an interpreter runs bytecode. */
#pragma once

#include "binary/image.h"

/* Compilers move a function's rarely used code to a second place. Stripped files name neither. */
struct loop {
    struct {
        uint64_t start, size;
    } parts[2];
};

/* From an address in either part. Both are empty if no function is there. */
struct loop loop_find(const struct image *image, uint64_t address);

static inline bool loop_holds(const struct loop *loop, uint64_t address)
{
    return address - loop->parts[0].start < loop->parts[0].size ||
           address - loop->parts[1].start < loop->parts[1].size;
}
