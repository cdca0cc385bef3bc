/* Reads the kernel's list of symbols, or perf's copy of it: lines of ADDRESS TYPE NAME [MODULE]. */
#pragma once

#include "base/macros.h"

struct kernel_symbol {
    uint64_t address;
    const char *name;
    const char *module; /* in its brackets; NULL for the kernel's own */
    bool is_code;
};

/* Takes over fd, which may be negative. Symbols whose addresses are hidden are left out. */
void kallsyms_read(int fd, void (*visit)(void *context, const struct kernel_symbol *symbol), void *context);

/* False for padding and for the bounds of sections, which would take a function's name from it. */
bool kernel_symbol_is_function(const struct kernel_symbol *symbol);
