/* Reading a process's memory, of which only the copy of its stack is at hand. */
#pragma once

#include <string.h>

#include "model/record.h"

static inline bool memory_holds(const struct memory_copy *memory, uint64_t address)
{
    uint64_t offset = address - memory->address;

    return offset < memory->size && memory->size - offset >= sizeof(uint64_t);
}

static inline bool stack_read(const struct stack_copy *copy, uint64_t address, uint64_t *ret)
{
    const struct memory_copy *memory = &copy->stack;

    if (!memory_holds(memory, address)) {
        memory = &copy->other;
        if (!memory_holds(memory, address))
            return false;
    }
    memcpy(ret, memory->bytes + (address - memory->address), sizeof(*ret));
    return true;
}
