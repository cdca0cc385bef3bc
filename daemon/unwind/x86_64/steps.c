#include "unwind/x86_64/steps.h"

#include "base/text.h"
#include "unwind/x86_64/generated.h"
#include "x86_64/registers.h"
#include "x86_64/stack_effect.h"

#define LARGEST_FRAMELESS_FUNCTION (16 * KIB)

static enum problem step_signal_context(struct walk *walk, struct frame *frame)
{
    /* Where struct ucontext has each register, in words. */
    static const uint8_t slots[X86_64_IP + 1] = {18, 17, 19, 16, 14, 13, 15, 20, 5,
                                                 6,  7,  8,  9,  10, 11, 12, 21};
    uint64_t context = walk->registers.value[X86_64_SP];

    for (int number = 0; number <= X86_64_IP; number++)
        if (!stack_read(walk->copy, context + UINT64_C(8) * slots[number], &walk->registers.value[number]))
            return PROBLEM_STACK_COPY_SHORT;
    frame->address += !walk->interrupted;
    walk->interrupted = true;
    return PROBLEM_NONE;
}

bool x86_is_in_frameless_function(const struct walk *walk)
{
    uint64_t top;
    int32_t distance;

    if (!walk->interrupted || !stack_read(walk->copy, walk_sp(walk), &top) ||
        !machine_code_follows_call(walk_code_at(walk, top), &distance) || distance == 0)
        return false;

    uint64_t start = top + (uint64_t)(int64_t)distance;
    return walk_ip(walk) - start < LARGEST_FRAMELESS_FUNCTION &&
           !machine_code_sets_up_frame(walk_code_at(walk, start));
}

/* With -X perf, Python's interpreter calls itself through a generated stub for each function, which only
 * aligns the stack. */
static bool is_in_python_stub(const struct walk *walk, const struct frame *frame)
{
    const uint64_t *value = walk->registers.value;
    uint64_t caller;
    int32_t distance;

    if (!frame->binary->generated || !walk->callee || !walk->callee->image ||
        value[X86_64_BP] == value[X86_64_SP] || !strstr(text_base_name(walk->callee->path), "python") ||
        !stack_read(walk->copy, value[X86_64_SP] + 8, &caller))
        return false;

    const struct mapping *mapping = address_space_find(walk->space, caller);
    return mapping && mapping->binary == walk->callee &&
           machine_code_follows_call(walk_code_at(walk, caller), &distance);
}

static enum problem step_frame_pointer(struct walk *walk)
{
    const struct rule rule = {.cfa_offset = 16, .from_fp = true, .return_depth = 1, .saved[SAVED_BP] = 2};

    return x86_is_in_frameless_function(walk) ? walk_step_simple(walk, rule_frameless(0))
                                              : walk_step_frame_pointer(walk, rule);
}

bool x86_64_is_return_address(const struct walk *walk, uint64_t address)
{
    const struct mapping *mapping = address_space_find(walk->space, address - 1);
    struct reader code = walk_code_at(walk, address);
    int32_t distance;

    return mapping && (mapping->binary->generated || machine_code_follows_call(code, &distance) ||
                       machine_code_rule(code, true).kind == RULE_SIGNAL_RETURN);
}

/* Leaves the walk as it is unless the rule leads to a return address. */
static enum problem follow_inferred(struct walk *walk, struct rule rule)
{
    struct walk caller = *walk;
    enum problem problem = walk_step_simple(&caller, rule);

    if (problem)
        return problem;
    if (!x86_64_is_return_address(walk, walk_ip(&caller)))
        return PROBLEM_NO_UNWIND_RULES;
    *walk = caller;
    return PROBLEM_NONE;
}

static enum problem step_inferred(struct walk *walk, struct rule rule)
{
    enum problem problem = follow_inferred(walk, rule);

    return problem && problem != PROBLEM_STACK_COPY_SHORT ? step_frame_pointer(walk) : problem;
}

/* The rule may come of reading past a call that never returns, into the next function. Then it would have the
 * caller's stack unaligned, which is believed only of a caller that went straight to this code. */
static enum problem step_unaligned(struct walk *walk, struct rule rule)
{
    uint64_t cfa = walk_sp(walk) + (uint64_t)rule.cfa_offset, caller;
    int32_t distance;

    if (cfa % 16 == 0 ||
        (stack_read(walk->copy, cfa - 8, &caller) &&
         machine_code_follows_call(walk_code_at(walk, caller), &distance) && distance != 0 &&
         walk_ip(walk) - (caller + (uint64_t)(int64_t)distance) < LARGEST_FRAMELESS_FUNCTION))
        return step_inferred(walk, rule);
    return step_frame_pointer(walk);
}

static enum problem step_generated(struct walk *walk, struct binary *code)
{
    struct walk caller = *walk;
    enum problem problem = step_frame_pointer(&caller);

    if (problem == PROBLEM_STACK_COPY_SHORT)
        return problem;
    if (generated_step_may_skip(walk, problem ? NULL : &caller, code))
        return PROBLEM_NO_UNWIND_RULES;
    *walk = caller;
    return problem;
}

static enum problem step_without_rule(struct walk *walk, const struct frame *frame)
{
    const struct memory_copy *code = &walk->copy->code;
    struct rule rule;

    if (walk->interrupted && !frame->binary->image) {
        bool has_code = !walk->callee && code->size >= 2 && (code->bytes[0] || code->bytes[1]);

        if (has_code &&
            stack_effect_edge_rule(reader_of(code->bytes, code->size), walk_fp(walk) == walk_sp(walk),
                                   &rule) &&
            follow_inferred(walk, rule) == PROBLEM_NONE)
            return PROBLEM_NONE;
        if (generated_may_lack_frame(walk, frame->binary, has_code))
            return PROBLEM_CALLER_UNKNOWN;
    }
    if (is_in_python_stub(walk, frame))
        return walk_step_simple(walk, rule_frameless(8));
    return frame->binary->generated ? step_generated(walk, frame->binary) : step_frame_pointer(walk);
}

enum problem x86_64_step(struct walk *walk, struct rule rule, struct frame *frame)
{
    uint64_t *value = walk->registers.value;

    switch (rule.kind) {
    case RULE_INFERRED:
        return step_inferred(walk, rule);
    case RULE_UNALIGNED:
        return step_unaligned(walk, rule);
    case RULE_SIGNAL_RETURN:
        return step_signal_context(walk, frame);
    case RULE_AFTER_CLONE:
        walk->finished = value[X86_64_AX] == 0;
        return walk->finished ? PROBLEM_NONE : walk_step_simple(walk, rule_frameless(0));
    case RULE_GO_VDSO_CALL:
        value[X86_64_SP] = value[X86_64_BP];
        return walk_step_simple(walk, rule_frameless(8));
    default:
        return step_without_rule(walk, frame);
    }
}
