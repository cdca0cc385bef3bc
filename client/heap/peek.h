/* Reading the process's own memory at addresses that may be anything. */
#pragma once

#include "base/reader.h"

static inline void *pointer_to(uint64_t address)
{
    return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

/* Whether a word can be read there. It costs a system call. */
bool peek_is_readable(uint64_t address);

/* The pages of the bytes just before and after an address, and up to more pages on each side, as far as they
 * can be read. The reader's position is at the address. */
struct reader peek_around(uint64_t address, size_t more);
