/* Sequences of arm64 instructions that tell what kind of frame they run in. Each function takes a code
 * segment with the reader's position at the next instruction to run in the frame. */
#pragma once

#include "base/reader.h"

bool arm64_follows_call(struct reader code);

/* The trampoline that a signal handler returns to. */
bool arm64_is_signal_return(struct reader code);

/* Whether the position is where both threads come out of clone(), before they part ways. */
bool arm64_is_after_clone(struct reader code);

/* Whether the code at a file's entry point can still be running this many bytes on. */
bool arm64_is_entry(struct reader code, size_t distance);

/* Whether a return to the position ends the thread or the program, as that of a stack's first function does.
 */
bool arm64_is_fiber_entry(struct reader code);

/* Whether the function that starts at the position sets the frame pointer within this many bytes. */
bool arm64_sets_frame_pointer(struct reader code, uint64_t size);

enum arm64_stage {
    ARM64_STAGE_UNKNOWN,
    ARM64_STAGE_EDGE, /* the link register and the frame pointer are as the caller left them */
    ARM64_STAGE_BODY, /* the return address is on the stack */
};

/* How far an interrupted function is with its frame, by the instructions that come straight after. */
enum arm64_stage arm64_stage_of(struct reader code);
