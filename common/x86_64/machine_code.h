/* What x86-64 instructions reveal about a frame that has no unwind tables. Each function takes a code
 * segment with the reader's position at the address in question. */
#pragma once

#include "base/reader.h"
#include "cfi/rule.h"

/* Where BP is in struct rule's saved, which has BX, BP and R12 to R15. */
#define SAVED_BP 1

/* For a frame that has only its return address, and pushed bytes below that. */
static inline struct rule rule_frameless(int32_t pushed)
{
    return (struct rule){.cfa_offset = pushed + 8, .kind = RULE_SIMPLE, .return_depth = 1};
}

/* RULE_FRAME_POINTER, unless the code is a known sequence in which BP is not yet, or no longer, its own. */
struct rule machine_code_rule(struct reader code, bool interrupted);

/* Whether the code at a file's entry point can still be running this many bytes on. */
bool machine_code_is_entry(struct reader code, size_t distance);

/* Whether the position follows a call. *distance is how far from there a direct call went, else 0. */
bool machine_code_follows_call(struct reader code, int32_t *distance);
bool machine_code_follows_register_call(struct reader code);

/* A halt is hlt, which no compiler emits. A trap is hlt or ud2. */
bool machine_code_is_halt(struct reader code);
bool machine_code_is_trap(struct reader code);

/* Whether the function that starts at the position pushes BP first. */
bool machine_code_sets_up_frame(struct reader code);
