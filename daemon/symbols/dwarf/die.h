/* Reads the attributes of a DIE (debugging information entry), which is a node of DWARF's tree. */
#pragma once

#include <elfutils/libdw.h>

#include "base/macros.h"

/* An attribute of the DIE itself: a constant or a section offset. */
uint64_t die_number(Dwarf_Die *die, unsigned name, uint64_t fallback);

/* The DIE that an attribute refers to. */
bool die_follow(Dwarf_Die *die, unsigned name, Dwarf_Die *ret);

/* An attribute of the DIE, or of one that it is an instance or the definition of. Returns ret or NULL. */
Dwarf_Attribute *die_inherited(Dwarf_Die *die, unsigned name, Dwarf_Attribute *ret);

/* An inherited string; NULL if it is empty. */
const char *die_string(Dwarf_Die *die, unsigned name);
