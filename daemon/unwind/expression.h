/* DWARF expressions, as unwind tables use them for PLT stubs, signal frames and realigned stacks. */
#pragma once

#include "base/reader.h"
#include "model/record.h"

/* first is pushed beforehand unless it is NULL. Returns 0, -EFAULT if the expression reads memory outside
 * the copy, or -EBADMSG. */
int expression_evaluate(struct reader code, const struct registers *registers, const struct stack_copy *copy,
                        const uint64_t *first, uint64_t *ret);
