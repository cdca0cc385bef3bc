/* 32-bit x86 code without tables is unwound by its frame pointer. That includes the vDSO, because the
 * daemon has no 32-bit one to read. */
#include "arch/i386.h"
#include "base/text.h"
#include "unwind/stepper.h"
#include "unwind/x86_64/steps.h"

#define PUSH_BP 0x55
#define MOVE_SP_TO_BP 0xe589
#define RETURN 0xc3
#define RETURN_AND_POP 0xc2

static struct rule frameless(int32_t pushed)
{
    return (struct rule){.cfa_offset = pushed + 4, .kind = RULE_SIMPLE, .return_depth = 1};
}

/* At a function's first and last instructions, BP is its caller's. */
static struct rule find_rule_without_tables(const struct image *image, uint64_t address, bool interrupted)
{
    struct reader code = image_bytes_at(image, address - 1);
    uint8_t before = reader_u8(&code);
    uint32_t next = (uint32_t)reader_unsigned(&code, 3);

    if (interrupted && (next == (MOVE_SP_TO_BP << 8 | PUSH_BP) || (uint8_t)next == RETURN ||
                        (uint8_t)next == RETURN_AND_POP))
        return frameless(0);
    if (interrupted && before == PUSH_BP && (uint16_t)next == MOVE_SP_TO_BP)
        return frameless(4);
    return (struct rule){.kind = RULE_FRAME_POINTER};
}

/* The vDSO pushes CX, DX and BP before it enters the kernel. */
static bool is_in_system_call(const struct walk *walk)
{
    uint64_t sp = walk_sp(walk), bp, dx, caller;

    return stack_read(walk->copy, sp, &bp) && bp == walk_fp(walk) && stack_read(walk->copy, sp + 4, &dx) &&
           dx == walk->registers.value[I386_DX] && stack_read(walk->copy, sp + 12, &caller) &&
           address_space_find(walk->space, caller);
}

static enum problem step(struct walk *walk, struct rule rule, struct frame *frame)
{
    bool in_vdso = text_equal(frame->binary->path, "[vdso]");

    /* The vDSO calls nothing outside itself, so this is the return from a signal handler. */
    if (in_vdso && !walk->interrupted && walk->callee != frame->binary)
        return PROBLEM_NO_UNWIND_RULES;
    if (in_vdso && walk->interrupted && is_in_system_call(walk))
        return walk_step_simple(walk, frameless(12));
    if (x86_is_in_frameless_function(walk))
        return walk_step_simple(walk, frameless(0));
    if (walk->interrupted && !frame->binary->image && walk_may_lack_frame(walk, 2))
        return PROBLEM_NO_UNWIND_RULES;
    rule = (struct rule){.cfa_offset = 8, .from_fp = true, .return_depth = 1, .saved = {2}};
    return walk_step_frame_pointer(walk, rule);
}

const struct stepper stepper_i386 = {&arch_i386, .find_rule_without_tables = find_rule_without_tables,
                                     .step = step};
