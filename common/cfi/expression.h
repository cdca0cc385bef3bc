/* DWARF expressions, as unwind tables use them for PLT stubs, signal frames and realigned stacks. */
#pragma once

#include "base/reader.h"
#include "cfi/registers.h"

/* The memory of the thread that is being unwound. */
struct cfi_memory {
    bool (*read_word)(const void *context, uint64_t address, uint64_t *ret);
    const void *context;
};

/* first is pushed beforehand unless it is NULL. Returns 0, -EFAULT if the expression reads memory that is not
 * at hand, or -EBADMSG. */
int expression_evaluate(struct reader code, const struct registers *registers,
                        const struct cfi_memory *memory, const uint64_t *first, uint64_t *ret);
