/* Steps from x86-64 frames that no table describes. */
#pragma once

#include "unwind/walk.h"

/* The step of struct stepper. */
enum problem x86_64_step(struct walk *walk, struct rule rule, struct frame *frame);

/* Compilers leave out the frame of a function that calls nothing, even when told to keep frame pointers. It
 * shows as a word on top of the stack that returns from a call to this very function. It serves 32-bit code
 * too. */
bool x86_is_in_frameless_function(const struct walk *walk);

/* A return address follows a call, or is a signal's trampoline; generated code cannot be looked at. */
bool x86_64_is_return_address(const struct walk *walk, uint64_t address);
