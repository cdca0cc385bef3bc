/* What x86-64 instructions reveal about a frame that has no unwind tables. Each function takes a code
 * segment with the reader's position at the address in question. */
#pragma once

#include "unwind/rule.h"

/* RULE_FRAME_POINTER, unless the code is a known sequence in which BP is not yet, or no longer, its own. */
struct rule machine_code_rule(struct reader code, bool interrupted);

/* Whether the code at a file's entry point can still be running this many bytes on. */
bool machine_code_is_entry(struct reader code, size_t distance);

/* Whether the position follows a call. *distance is how far from there a direct call went, else 0. */
bool machine_code_follows_call(struct reader code, int32_t *distance);

/* Whether the function that starts at the position pushes BP first. */
bool machine_code_sets_up_frame(struct reader code);
