/* Reading a process's memory, of which only the copy of its stack is at hand. */
#pragma once

#include <string.h>

#include "collect/record.h"

static inline bool stack_read(const struct stack_copy *copy, uint64_t address, uint64_t *ret)
{
    uint64_t offset = address - copy->address;

    if (offset >= copy->size || copy->size - offset < sizeof(*ret))
        return false;
    memcpy(ret, copy->bytes + offset, sizeof(*ret));
    return true;
}
