/* Reading a process's memory, of which only the copy of its stack is at hand. */
#pragma once

#include <string.h>

#include "arch/arch.h"
#include "model/record.h"

static inline bool memory_holds(const struct memory_copy *memory, uint64_t address)
{
    return address - memory->address < memory->size;
}

/* Reads a word of the copy's architecture. */
static inline bool stack_read(const struct stack_copy *copy, uint64_t address, uint64_t *ret)
{
    const size_t size = copy->arch->word_size;
    const struct memory_copy *memory = memory_holds(&copy->stack, address) ? &copy->stack : &copy->other;
    uint32_t narrow;

    if (!memory_holds(memory, address) || !memory_holds(memory, address + size - 1))
        return false;
    if (size == sizeof(*ret)) {
        memcpy(ret, memory->bytes + (address - memory->address), sizeof(*ret));
    } else {
        memcpy(&narrow, memory->bytes + (address - memory->address), sizeof(narrow));
        *ret = narrow;
    }
    return true;
}
