#include "unwind/walk.h"

#include <errno.h>

#include "cfi/cfi_step.h"

/* A frame pointer further than this from the stack pointer is just a number. */
#define LARGEST_FRAME (8 * MIB)

/* The least that a kernel of arm64 can be built with, for pages of 4K. */
#define SMALLEST_ADDRESS_SPACE (UINT64_C(1) << 39)

/* How many bits addresses have is the kernel's choice, and no recording tells. But it maps the vDSO and the
 * libraries near the top. */
static uint64_t find_address_mask(const struct address_space *space)
{
    return UINT64_MAX >> __builtin_clzll(MAX(address_space_end(space), SMALLEST_ADDRESS_SPACE) - 1);
}

struct walk walk_begin(const struct address_space *space, const struct stack_copy *copy)
{
    return (struct walk){copy->arch,
                         space,
                         copy,
                         copy->registers,
                         .interrupted = true,
                         .address_mask =
                             copy->arch->signs_return_addresses ? find_address_mask(space) : UINT64_MAX};
}

struct reader walk_code_at(const struct walk *walk, uint64_t address)
{
    const struct mapping *mapping = address_space_find(walk->space, address);
    struct frame frame;

    if (!mapping || !mapping_frame(mapping, address, &frame) || !frame.binary->image)
        return (struct reader){0};
    return image_bytes_at(frame.binary->image, frame.address);
}

/* A stack that was left for this one may lie below it. */
static bool leads_to_other_stack(const struct walk *walk, uint64_t address)
{
    return memory_holds(&walk->copy->other, address) && !memory_holds(&walk->copy->other, walk_sp(walk));
}

enum problem walk_step_simple(struct walk *walk, struct rule rule)
{
    const struct arch *arch = walk->arch;
    const uint64_t word = arch->word_size;
    const uint64_t cfa = (rule.from_fp ? walk_fp(walk) : walk_sp(walk)) + (uint64_t)(int64_t)rule.cfa_offset;
    uint64_t *value = walk->registers.value;

    if (rule.return_depth == 0) {
        /* A call would have replaced it. */
        if (!walk->interrupted || cfa < walk_sp(walk))
            return PROBLEM_BAD_UNWIND_RULES;
        value[arch->ip] = value[arch->link];
    } else if (cfa <= walk_sp(walk) && !leads_to_other_stack(walk, cfa - word)) {
        return PROBLEM_BAD_UNWIND_RULES;
    } else if (!stack_read(walk->copy, cfa - word * rule.return_depth, &value[arch->ip])) {
        return PROBLEM_STACK_COPY_SHORT;
    }
    value[arch->ip] &= walk->address_mask;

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
        !cfi_row_at(&entry, frame->address, &row) ||
        (!walk->interrupted && entry.return_register == walk->arch->link &&
         cfi_rule_is_idle(&row.registers[entry.return_register])))
        return PROBLEM_BAD_UNWIND_RULES;

    int r = cfi_step(&entry, &row, &state);
    if (r < 0)
        return r == -EFAULT ? PROBLEM_STACK_COPY_SHORT : PROBLEM_BAD_UNWIND_RULES;

    /* No call led to a signal's trampoline, so the byte before it is not its own. */
    frame->address += entry.signal_frame && !walk->interrupted;
    walk->registers = state.registers;
    walk->registers.value[walk->arch->ip] &= walk->address_mask;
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
