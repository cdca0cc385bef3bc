/* Names for the stubs through which code calls other files and indirect functions. Linkers order
 * stubs as they like, so each is decoded to find the slot that it jumps through. A zeroed plt is ready. */
#pragma once

#include "arch/arch.h"
#include "base/hash_map.h"
#include "symbols/symbol_table.h"

struct plt {
    bool loaded;
    const struct plt_format *format; /* NULL if the stubs cannot be read */
    struct hash_map targets;         /* names, by the address of their slot */
};

/* If address is in a stub, describes the stub under the name of its target. */
bool plt_find(struct plt *plt, const struct symbol_table *table, uint64_t address,
              struct function_symbol *ret);
void plt_free(struct plt *plt);
