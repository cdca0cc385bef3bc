/* Finds the DWARF unit that describes an address. .debug_aranges saves reading every unit, but clang omits
 * it, so the units that it does not list are read when it first has no answer. */
#pragma once

#include "binary/range_index.h"
#include "symbols/dwarf/dwarf_view.h"

struct unit_index {
    struct elf_file *file;
    Dwarf *dwarf;
    u64_vector offsets; /* of unit headers */
    range_index ranges; /* their values index offsets */
    bool complete, damaged;
};

void unit_index_init(struct unit_index *index, struct elf_file *file, Dwarf *dwarf);
void unit_index_free(struct unit_index *index);

bool unit_index_find(struct unit_index *index, uint64_t address, Dwarf_Die *ret);

/* An estimate that includes libdw's records. */
size_t unit_index_memory(const struct unit_index *index);
