/* Running an entry's instructions, to learn how to get the caller's registers at one address. The CFA
 * (canonical frame address) is the stack pointer as it was before the call. */
#pragma once

#include "cfi/cfi_table.h"
#include "cfi/registers.h"

enum cfi_rule_kind {
    CFI_UNSPECIFIED, /* the same as in this frame, except that the stack pointer is the CFA */
    CFI_SAME,
    CFI_UNDEFINED,
    CFI_AT_OFFSET,     /* saved at CFA + offset */
    CFI_IS_OFFSET,     /* equals CFA + offset */
    CFI_IN_REGISTER,   /* equals that register + offset */
    CFI_AT_EXPRESSION, /* saved at the expression's value */
    CFI_IS_EXPRESSION,
};

struct cfi_rule {
    uint8_t kind;
    uint8_t register_number;
    uint16_t expression_size;
    int32_t offset;
    const uint8_t *expression;
};

/* Whether it gives the register no new value. */
static inline bool cfi_rule_is_idle(const struct cfi_rule *rule)
{
    return rule->kind == CFI_UNSPECIFIED || rule->kind == CFI_SAME || rule->kind == CFI_UNDEFINED;
}

struct cfi_row {
    struct cfi_rule cfa; /* CFI_IN_REGISTER or CFI_IS_EXPRESSION */
    struct cfi_rule registers[REGISTER_COUNT];
};

/* False if the instructions are malformed. */
bool cfi_row_at(const struct cfi_entry *entry, uint64_t address, struct cfi_row *ret);
