/* Unwinds the x86-64 code that PCRE2 compiles regular expressions to, as it does by default for PHP. */
#pragma once

#include "unwind/walk.h"

/* Steps from a frame of generated code to its caller, if it is such code. */
bool regular_expression_step(struct walk *walk);
