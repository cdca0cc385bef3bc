/* A thread's user registers, numbered as DWARF numbers them for its architecture. */
#pragma once

#include "base/macros.h"

/* As many as any architecture needs for unwinding. */
#define REGISTER_COUNT 17

struct registers {
    uint64_t value[REGISTER_COUNT];
};
