/* A step from a frame to its caller by any row of the unwind tables. It does not allocate. */
#pragma once

#include "cfi/cfi_row.h"
#include "cfi/expression.h"

struct cfi_frame {
    struct registers registers;
    uint8_t ip, sp; /* their numbers */
    struct cfi_memory memory;
};

/* Whether the code keeps its frames on a second stack, and leaves the stack pointer alone, as Haskell does.
 */
bool cfi_row_keeps_sp(const struct cfi_row *row, uint8_t sp);

/* Replaces the registers by the caller's. Returns as expression_evaluate() does. */
int cfi_step(const struct cfi_entry *entry, const struct cfi_row *row, struct cfi_frame *frame);
