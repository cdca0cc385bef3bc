/* Turns the linkage names of C++, Rust and D into what their authors wrote. Any thread may call it.
 *
 * A short hostile name can expand without end, so output stops at SYMBOL_MAX_NAME and work at a limit of
 * CPU time. That takes a POSIX timer and the signal SIGVTALRM, which nothing else may use. */
#pragma once

#include "model/symbol.h"

/* Returns output, filled in, or else name itself, if that is not mangled or not understood. */
const char *demangle(const char *name, char output[static SYMBOL_MAX_NAME]);
