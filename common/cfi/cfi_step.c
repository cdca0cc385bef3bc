#include "cfi/cfi_step.h"

#include <errno.h>

/* cfa is NULL while the CFA itself is being worked out. Returns as expression_evaluate() does. */
static int apply_rule(const struct cfi_frame *frame, const struct cfi_rule *rule, const uint64_t *cfa,
                      uint64_t *ret)
{
    uint64_t value = (cfa ? *cfa : 0) + (uint64_t)(int64_t)rule->offset;

    if (cfi_rule_is_idle(rule))
        return 0;
    if (rule->kind == CFI_IN_REGISTER) {
        if (rule->register_number >= REGISTER_COUNT)
            return -EBADMSG;
        value = frame->registers.value[rule->register_number] + (uint64_t)(int64_t)rule->offset;
    } else if (rule->kind == CFI_AT_EXPRESSION || rule->kind == CFI_IS_EXPRESSION) {
        int r = expression_evaluate(reader_of(rule->expression, rule->expression_size), &frame->registers,
                                    &frame->memory, cfa, &value);
        if (r < 0)
            return r;
    }
    if (rule->kind == CFI_AT_OFFSET || rule->kind == CFI_AT_EXPRESSION)
        return frame->memory.read_word(frame->memory.context, value, ret) ? 0 : -EFAULT;
    *ret = value;
    return 0;
}

bool cfi_row_keeps_sp(const struct cfi_row *row, uint8_t sp)
{
    return row->registers[sp].kind == CFI_SAME &&
           !(row->cfa.kind == CFI_IN_REGISTER && row->cfa.register_number == sp);
}

int cfi_step(const struct cfi_entry *entry, const struct cfi_row *row, struct cfi_frame *frame)
{
    struct registers caller = frame->registers;
    uint64_t cfa = 0, *return_address = &caller.value[entry->return_register];
    int r = apply_rule(frame, &row->cfa, NULL, &cfa);

    if (r == 0)
        r = apply_rule(frame, &row->registers[entry->return_register], &cfa, return_address);
    if (r < 0)
        return r;
    if (entry->return_register == frame->ip && cfi_rule_is_idle(&row->registers[frame->ip]))
        return -EBADMSG;

    if (!cfi_row_keeps_sp(row, frame->sp))
        caller.value[frame->sp] = cfa;
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (number != entry->return_register)
            (void)apply_rule(frame, &row->registers[number], &cfa, &caller.value[number]);
    caller.value[frame->ip] = *return_address;

    if (memcmp(&caller, &frame->registers, sizeof(caller)) == 0)
        return -EBADMSG;
    frame->registers = caller;
    return 0;
}
