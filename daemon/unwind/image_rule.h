/* Finds the rule for an address in a file: in Go's table, in the unwind tables, or from its instructions. */
#pragma once

#include "binary/image.h"
#include "cfi/rule.h"

/* The image's architecture must be known. interrupted says that address is that of the next instruction to
 * run, rather than within a call. */
struct rule image_rule_find(const struct image *image, uint64_t address, bool interrupted);
