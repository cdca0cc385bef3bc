/* The functions of one DWARF unit and the calls inlined into them, by address. */
#pragma once

#include "binary/range_index.h"
#include "symbols/dwarf/dwarf_view.h"
#include "symbols/dwarf/split_unit.h"

/* Deeper nesting of DIEs counts as damage. */
#define SCOPE_MAX_DEPTH 512

struct scope {
    Dwarf_Die die;
    uint32_t first, end; /* for a function, its calls; for a call, its ranges */
    uint32_t next;       /* for a call, the first that is not inside it */
    bool indexed;        /* for a function, whether its calls are known */
};

/* Start with the first three fields, and the rest zeroed. */
struct scope_index {
    Dwarf_Die unit;
    const struct elf_file *file;
    const struct split_unit *split; /* NULL unless the unit is in a .dwo or .dwp file */

    unsigned searches;
    bool damaged;
    VECTOR(struct scope) functions, calls;
    range_index function_ranges, call_ranges;
};

struct scope_chain {
    struct range range; /* the part of the function that holds the address */
    size_t count;
    Dwarf_Die *dies[SCOPE_MAX_DEPTH + 1]; /* the function, then each call inlined into the one before */
};

/* The chain, which is empty if no function holds address, lasts until the next lookup. */
void scope_index_find(struct scope_index *index, uint64_t address, struct scope_chain *ret);
void scope_index_free(struct scope_index *index);

/* Adds the ranges of a DIE that are code in file, and returns false if they are damaged. */
bool die_add_ranges(Dwarf_Die *die, const struct elf_file *file, const struct split_unit *split, size_t value,
                    range_index *ranges);
