/* Go's own table has the size of the frame at every instruction, even in a stripped program. Only a few
 * functions of its runtime need more than that. */
#pragma once

#include "binary/go_table.h"
#include "cfi/rule.h"

enum rule_kind go_rule_kind(const struct go_function *function);
