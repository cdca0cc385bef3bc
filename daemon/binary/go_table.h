/* The table that the Go runtime keeps about its own code (pclntab), which survives stripping. It reads
 * what Go 1.18 and later write for 64-bit programs. An open table never changes, so threads may share it.
 * Addresses are ELF virtual addresses, and text points into the file's memory. */
#pragma once

#include <libelf.h>

#include "model/symbol.h"

/* In a function's flags: it is the outermost frame of a stack. */
#define GO_FUNCTION_TOP_FRAME 1

struct go_function {
    const char *name;
    uint64_t start;
    uint32_t sp_delta; /* how far the stack pointer has moved since the function's start */
    uint8_t flags;
};

struct go_table;

/* NULL, and quickly, if this is not a Go program. elf must be mapped or in memory, and outlive the table;
 * libelf is called only here. */
struct go_table *go_table_open(Elf *elf);
void go_table_close(struct go_table *table);

/* These return false for an address that is not in Go code. */
bool go_table_find_function(const struct go_table *table, uint64_t address, struct go_function *ret);
bool go_table_find_symbol(const struct go_table *table, uint64_t address, struct symbol *ret);
