/* Go's own table has the size of the frame at every instruction, even in a stripped program. */
#pragma once

#include "binary/go_table.h"
#include "unwind/rule.h"

/* False if the address is not in Go code. */
bool go_rule_find(const struct go_table *table, uint64_t address, struct rule *ret);
