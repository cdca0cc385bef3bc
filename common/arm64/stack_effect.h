/* Rules for arm64 code without tables, such as musl's, the vDSO's and a PLT's, from what its instructions do
 * to the stack pointer, the frame pointer and the link register. */
#pragma once

#include "base/reader.h"
#include "cfi/rule.h"

/* Where the frame pointer is in struct rule's saved. */
#define ARM64_SAVED_FP 0

/* The position is that of the next instruction to run in the frame. Gives a RULE_INFERRED or a RULE_ENTRY. */
bool arm64_infer_rule(struct reader code, bool interrupted, struct rule *ret);

/* Whether the frame holds a record that the frame pointer could point to: that of the caller, and above it
 * the return address. */
static inline bool arm64_rule_has_record(struct rule rule)
{
    return rule.return_depth > 0 && rule.saved[ARM64_SAVED_FP] == rule.return_depth + 1;
}
