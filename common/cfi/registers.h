/* A thread's user registers, numbered as DWARF numbers them for its architecture. */
#pragma once

#include "base/macros.h"

/* As many as any architecture needs for unwinding. The heap library meets only its own, and works on the
 * stack of a program, which may be small. */
#if defined(ONLY_OWN_ARCHITECTURE) && defined(__x86_64__)
#define REGISTER_COUNT 17
#else
#define REGISTER_COUNT 33
#endif

struct registers {
    uint64_t value[REGISTER_COUNT];
};
