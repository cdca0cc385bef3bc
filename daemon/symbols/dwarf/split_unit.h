/* The part of a unit that -gsplit-dwarf leaves out of the binary, in a .dwo file or a .dwp package. libdw
 * would open those by itself, so it is shown the part as a file of its own, together with the addresses
 * and ranges that stayed with the skeleton. */
#pragma once

#include "symbols/dwarf/dwarf_view.h"
#include "symbols/elf_symbols.h"

/* Start with the first two fields, and close package at the end. */
struct split_search {
    const struct debug_search *search;
    const char *binary_path;
    bool package_sought;
    struct elf_file *package;
};

struct split_unit {
    struct elf_file *file; /* NULL for a unit in the package */
    struct dwarf_view *view;
    Dwarf_Die die;
    Dwarf_Half version;
    uint8_t offset_size;
    uint64_t base_address;
};

/* NULL if the unit is no skeleton, or its other part is not found. */
struct split_unit *split_unit_open(struct split_search *search, const struct dwarf_view *view,
                                   Dwarf_Die *skeleton);
void split_unit_close(struct split_unit *unit);

/* dwarf_ranges() for a DIE of the unit, whose base address libdw cannot know. */
ptrdiff_t split_unit_ranges(const struct split_unit *unit, Dwarf_Die *die, ptrdiff_t position,
                            Dwarf_Addr *base, Dwarf_Addr *ret_start, Dwarf_Addr *ret_end);
