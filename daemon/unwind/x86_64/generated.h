/* Whether the frame pointer of generated code leads to its caller. If the code has not set it, it is that of
 * some frame further out, and following it would give a stack that seems whole. The sign is a return address
 * between the stack pointer and the frame pointer; but an unused slot may hold an old one, so what is known
 * of the code's generator decides where to look. */
#pragma once

#include "unwind/walk.h"

/* For interrupted code, which may be entering or leaving its frame, or be a stub without one. is_at_no_edge
 * says that its next instructions neither set up a frame nor return. */
bool generated_may_lack_frame(const struct walk *walk, const struct binary *code, bool is_at_no_edge);

/* Judges a step by the frame pointer from walk to caller, which is NULL if the step failed, and learns from
 * it. Returns whether it may have passed over frames. */
bool generated_step_may_skip(const struct walk *walk, const struct walk *caller, struct binary *code);
