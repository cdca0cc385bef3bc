#include "unwind/walk.h"

#include <errno.h>

#include "cfi/cfi_step.h"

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

    /* A stack that was left for this one may lie below it. */
    if (cfa <= walk_sp(walk) &&
        (!memory_holds(&walk->copy->other, cfa - word) || memory_holds(&walk->copy->other, walk_sp(walk))))
        return PROBLEM_BAD_UNWIND_RULES;
    if (!stack_read(walk->copy, cfa - word * rule.return_depth, &value[arch->ip]))
        return PROBLEM_STACK_COPY_SHORT;

    /* In an epilogue the tables still name slots that have been popped: those registers are restored. */
    for (size_t i = 0; i < RULE_SAVED; i++)
        if (rule.saved[i])
            stack_read(walk->copy, cfa - word * rule.saved[i], &value[arch->preserved[i]]);
    value[arch->sp] = cfa;
    walk->interrupted = walk->needs_tables = false;
    return PROBLEM_NONE;
}

static bool read_word(const void *copy, uint64_t address, uint64_t *ret)
{
    return stack_read(copy, address, ret);
}

enum problem walk_step_general(struct walk *walk, struct frame *frame)
{
    struct cfi_frame state = {walk->registers, walk->arch->ip, walk->arch->sp, {read_word, walk->copy}};
    struct cfi_entry entry;
    struct cfi_row row;

    if (image_find_cfi(frame->binary->image, frame->address, &entry) < 0 ||
        !cfi_row_at(&entry, frame->address, &row))
        return PROBLEM_BAD_UNWIND_RULES;

    int r = cfi_step(&entry, &row, &state);
    if (r < 0)
        return r == -EFAULT ? PROBLEM_STACK_COPY_SHORT : PROBLEM_BAD_UNWIND_RULES;

    /* No call led to a signal's trampoline, so the byte before it is not its own. */
    frame->address += entry.signal_frame && !walk->interrupted;
    walk->registers = state.registers;
    walk->needs_tables = cfi_row_keeps_sp(&row, walk->arch->sp);

    /* Code with a stack of its own jumps instead of calling, and so returns to the start of something. */
    walk->interrupted = entry.signal_frame || walk->needs_tables;
    return PROBLEM_NONE;
}

bool walk_may_lack_frame(const struct walk *walk, size_t words)
{
    uint64_t address = walk_sp(walk), word;

    for (; words > 0 && address != walk_fp(walk); words--, address += walk->arch->word_size)
        if (stack_read(walk->copy, address, &word) && address_space_find(walk->space, word - 1))
            return true;
    return false;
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
