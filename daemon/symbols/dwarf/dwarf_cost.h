/* libdw keeps a record of every unit, with its own copy of the unit's abbreviations, and ends the process
 * when memory runs out. Many units that share one long table would let a small file do that. */
#pragma once

#include "base/reader.h"

/* Whether reading every unit would take memory in proportion to the size of .debug_info. */
bool dwarf_cost_is_acceptable(struct reader info, struct reader abbreviations);
