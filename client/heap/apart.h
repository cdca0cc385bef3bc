/* Descriptors that the program cannot see. Another of its threads could close one of ours while it is in
 * use, open a file under the same number, and have us write to that or close it. */
#pragma once

#include "base/macros.h"

/* Calls job, if the program has threads then in one more, with a table of descriptors of its own. The caller
 * waits, and lends its thread-local variables. One thread at a time may call this. Returns what job did. */
bool run_apart(bool (*job)(void *argument), void *argument);
