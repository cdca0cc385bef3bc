#include "unwind/walk.h"

#include <errno.h>

#include "cfi/cfi_row.h"
#include "unwind/expression.h"

/* A frame pointer further than this from the stack pointer is just a number. */
#define LARGEST_FRAME (8 * MIB)

struct reader walk_code_at(const struct walk *walk, uint64_t address)
{
    const struct mapping *mapping = address_space_find(walk->space, address);
    struct frame frame;

    if (!mapping || !mapping_frame(mapping, address, &frame) || !frame.binary->image)
        return (struct reader){0};
    return image_bytes_at(frame.binary->image, frame.address);
}

enum problem walk_step_simple(struct walk *walk, struct rule rule)
{
    const struct arch *arch = walk->arch;
    const uint64_t word = arch->word_size;
    const uint64_t cfa = (rule.from_fp ? walk_fp(walk) : walk_sp(walk)) + (uint64_t)(int64_t)rule.cfa_offset;
    uint64_t *value = walk->registers.value;

    if (cfa <= walk_sp(walk))
        return PROBLEM_BAD_UNWIND_RULES;
    if (!stack_read(walk->copy, cfa - word * rule.return_depth, &value[arch->ip]))
        return PROBLEM_STACK_COPY_SHORT;

    /* In an epilogue the tables still name slots that have been popped: those registers are restored. */
    for (size_t i = 0; i < RULE_SAVED; i++)
        if (rule.saved[i])
            stack_read(walk->copy, cfa - word * rule.saved[i], &value[arch->preserved[i]]);
    value[arch->sp] = cfa;
    walk->interrupted = false;
    return PROBLEM_NONE;
}

/* cfa is NULL while the CFA itself is being worked out. Returns as expression_evaluate() does. */
static int apply_rule(const struct walk *walk, const struct cfi_rule *rule, const uint64_t *cfa,
                      uint64_t *ret)
{
    uint64_t value = (cfa ? *cfa : 0) + (uint64_t)(int64_t)rule->offset;

    if (rule->kind == CFI_SAME || rule->kind == CFI_UNDEFINED)
        return 0;
    if (rule->kind == CFI_IN_REGISTER) {
        if (rule->register_number >= REGISTER_COUNT)
            return -EBADMSG;
        value = walk->registers.value[rule->register_number] + (uint64_t)(int64_t)rule->offset;
    } else if (rule->kind == CFI_AT_EXPRESSION || rule->kind == CFI_IS_EXPRESSION) {
        int r = expression_evaluate(reader_of(rule->expression, rule->expression_size), &walk->registers,
                                    walk->copy, cfa, &value);
        if (r < 0)
            return r;
    }
    if (rule->kind == CFI_AT_OFFSET || rule->kind == CFI_AT_EXPRESSION)
        return stack_read(walk->copy, value, ret) ? 0 : -EFAULT;
    *ret = value;
    return 0;
}

enum problem walk_step_general(struct walk *walk, struct frame *frame)
{
    const struct arch *arch = walk->arch;
    struct registers caller = walk->registers;
    struct cfi_entry entry;
    struct cfi_row row;
    uint64_t cfa = 0;

    if (image_find_cfi(frame->binary->image, frame->address, &entry) < 0 ||
        !cfi_row_at(&entry, frame->address, &row) ||
        (entry.return_register == arch->ip && row.registers[arch->ip].kind == CFI_SAME))
        return PROBLEM_BAD_UNWIND_RULES;

    uint64_t *return_address = &caller.value[entry.return_register];
    int r = apply_rule(walk, &row.cfa, NULL, &cfa);
    if (r == 0)
        r = apply_rule(walk, &row.registers[entry.return_register], &cfa, return_address);
    if (r < 0)
        return r == -EFAULT ? PROBLEM_STACK_COPY_SHORT : PROBLEM_BAD_UNWIND_RULES;
    caller.value[arch->sp] = cfa;
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (number != entry.return_register)
            (void)apply_rule(walk, &row.registers[number], &cfa, &caller.value[number]);
    caller.value[arch->ip] = *return_address;

    /* No call led to a signal's trampoline, so the byte before it is not its own. */
    frame->address += entry.signal_frame && !walk->interrupted;
    walk->registers = caller;
    walk->interrupted = entry.signal_frame;
    return PROBLEM_NONE;
}

enum problem walk_step_frame_pointer(struct walk *walk, struct rule rule)
{
    if (walk_fp(walk) - walk_sp(walk) > LARGEST_FRAME || walk_fp(walk) % walk->arch->word_size != 0)
        return PROBLEM_NO_UNWIND_RULES;

    enum problem problem = walk_step_simple(walk, rule);
    if (!problem && !address_space_find(walk->space, walk_ip(walk) - 1))
        return PROBLEM_NO_UNWIND_RULES;
    return problem;
}
