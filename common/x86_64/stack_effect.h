/* Rules for code that has neither tables nor a frame pointer, such as musl's, from what its instructions do
 * to the stack pointer on their way to a return. */
#pragma once

#include "x86_64/machine_code.h"

/* The position is that of the next instruction to run in the frame. Gives a RULE_INFERRED, a
 * RULE_UNALIGNED or a RULE_ENTRY. */
bool stack_effect_rule(struct reader code, bool interrupted, struct rule *ret);

/* Whether a frame that has no size is the outermost of its stack. The position is its return address. */
bool stack_effect_is_entry(struct reader code);

/* A RULE_INFERRED for code that does keep a frame pointer, if the position leads straight to its setting up
 * or to a return. There BP may be the caller's, and following it would leave the caller out. */
bool stack_effect_edge_rule(struct reader code, bool bp_is_sp, struct rule *ret);
