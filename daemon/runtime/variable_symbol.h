/* Finds a variable of a runtime in its binary's symbol tables, whether or not it is exported. */
#pragma once

#include "binary/binary.h"

struct variable_symbol {
    uint64_t address, size; /* the address is in the file; both are 0 if there is none */
};

/* The first with this name and a size within these bounds. It reads every symbol, so keep the result. The
 * binary must have its image. */
struct variable_symbol variable_symbol_find(const struct binary *binary, const char *name,
                                            uint64_t least_size, uint64_t greatest_size);
