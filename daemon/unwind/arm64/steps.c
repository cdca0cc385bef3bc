#include "unwind/arm64/steps.h"

#include "arm64/machine_code.h"
#include "arm64/registers.h"
#include "arm64/stack_effect.h"
#include "base/text.h"
#include "unwind/image_rule.h"

#define RECORD_SIZE 16

static const struct rule by_record = {
    .cfa_offset = RECORD_SIZE, .from_fp = true, .return_depth = 1, .saved[ARM64_SAVED_FP] = 2};
static const struct rule by_link = {0};

static enum problem step_signal_context(struct walk *walk, struct frame *frame)
{
    const uint64_t saved = walk_sp(walk) + ARM64_SIGNAL_REGISTERS;

    for (uint64_t number = 0; number <= ARM64_IP; number++)
        if (!stack_read(walk->copy, saved + 8 * number, &walk->registers.value[number]))
            return PROBLEM_STACK_COPY_SHORT;
    frame->address += !walk->interrupted;
    walk->interrupted = true;
    return PROBLEM_NONE;
}

/* Code that cannot be looked at gets the benefit of the doubt. */
static bool is_return_address(const struct walk *walk, uint64_t address)
{
    struct reader code = walk_code_at(walk, address);

    return code.data ? arm64_follows_call(code) || arm64_is_signal_return(code)
                     : address % 4 == 0 && address_space_find(walk->space, address - 1);
}

/* A record may be anywhere in its frame, so after a step by one, the stack pointer is only known to be no
 * lower than it is. The caller's own record then tells where it is, if its rule needs that. */
static bool settle_stack_pointer(struct walk *walk)
{
    const struct mapping *mapping = address_space_find(walk->space, walk_ip(walk) - 1);
    struct frame frame;
    uint64_t size;

    if (!mapping || !mapping_frame(mapping, walk_ip(walk) - 1, &frame))
        return false;

    const struct image *image = frame.binary->image;
    if (!image || image->arch != walk->arch)
        return true;

    struct rule rule = image_rule_find(image, frame.address, false);
    if (rule.from_fp || rule.kind == RULE_FRAME_POINTER || rule.kind == RULE_ENTRY ||
        rule.kind == RULE_CONTEXT_ENTRY)
        return true;

    uint64_t start = image_function_start(image, frame.address, &size);
    uint64_t sp = walk_fp(walk) + UINT64_C(8) * rule.saved[ARM64_SAVED_FP] - (uint64_t)rule.cfa_offset;
    if (!arm64_rule_has_record(rule) || sp < walk_sp(walk) ||
        (size > 0 && !arm64_sets_frame_pointer(image_bytes_at(image, start), frame.address - start)))
        return false;
    walk->registers.value[ARM64_SP] = sp;
    return true;
}

/* Code that saves the frame pointer but does not set it leaves a record that the chain passes over. */
static bool has_unlinked_record(const struct walk *walk)
{
    uint64_t fp, link;

    for (uint64_t slot = walk_sp(walk); slot < walk_fp(walk) && stack_read(walk->copy, slot, &fp); slot += 8)
        if (fp == walk_fp(walk) && stack_read(walk->copy, slot + 8, &link) &&
            is_return_address(walk, link & walk->address_mask))
            return true;
    return false;
}

/* The link register holds the function's return address until it makes a call, and from then on an address
 * of its own. So it is the caller's if it leads to other code, but not where the record does. */
static enum arm64_stage find_stage(const struct walk *walk, const struct binary *binary)
{
    const uint64_t link = walk->registers.value[ARM64_LINK] & walk->address_mask;
    const struct mapping *linked = address_space_find(walk->space, link - 1);
    struct reader code = walk_code_at(walk, walk_ip(walk));
    uint64_t recorded;

    if (!code.data && !walk->callee)
        code = reader_of(walk->copy->code.bytes, walk->copy->code.size);

    enum arm64_stage stage = arm64_stage_of(code);
    if (stage != ARM64_STAGE_UNKNOWN)
        return stage;
    if (stack_read(walk->copy, walk_fp(walk) + 8, &recorded) && (recorded & walk->address_mask) == link)
        return ARM64_STAGE_BODY;
    if (linked && linked->binary != binary && is_return_address(walk, link))
        return ARM64_STAGE_EDGE;
    return reader_u32(&code) != 0 && binary->generator == GENERATOR_V8 ? ARM64_STAGE_BODY
                                                                       : ARM64_STAGE_UNKNOWN;
}

static enum problem step_without_rule(struct walk *walk, const struct frame *frame)
{
    const struct binary *binary = frame->binary;
    const enum arm64_stage stage = walk->interrupted ? find_stage(walk, binary) : ARM64_STAGE_BODY;
    struct walk caller = *walk;

    if (stage == ARM64_STAGE_UNKNOWN)
        return binary->generated ? PROBLEM_CALLER_UNKNOWN : PROBLEM_NO_UNWIND_RULES;

    enum problem problem = stage == ARM64_STAGE_EDGE ? walk_step_simple(&caller, by_link)
                                                     : walk_step_frame_pointer(&caller, by_record);
    if (problem)
        return problem;
    if (!is_return_address(walk, walk_ip(&caller)) || !settle_stack_pointer(&caller) ||
        (stage == ARM64_STAGE_BODY && !generator_links_callers(binary->generator) &&
         has_unlinked_record(walk)))
        return PROBLEM_NO_UNWIND_RULES;
    *walk = caller;
    return PROBLEM_NONE;
}

/* musl's start-up code clears both registers of the record, and jumps. */
static enum problem step_inferred(struct walk *walk, struct rule rule, const struct frame *frame)
{
    struct walk caller = *walk;
    enum problem problem = walk_step_simple(&caller, rule);

    caller.finished = !problem && walk_ip(&caller) == 0 && walk_fp(&caller) == 0;
    if (problem == PROBLEM_STACK_COPY_SHORT)
        return problem;
    if (problem || !(caller.finished || is_return_address(walk, walk_ip(&caller))))
        return step_without_rule(walk, frame);
    *walk = caller;
    return PROBLEM_NONE;
}

/* The frame pointer stays just below the frame on the goroutine's stack. In the first and last instructions
 * it is still, or again, the caller's. */
static enum problem step_go_vdso_call(struct walk *walk, struct rule rule)
{
    if (walk_fp(walk) + 8 != walk_sp(walk) + (uint64_t)rule.cfa_offset)
        walk->registers.value[ARM64_SP] = walk_fp(walk) + 8;
    return walk_step_simple(walk, rule);
}

enum problem arm64_step(struct walk *walk, struct rule rule, struct frame *frame)
{
    switch (rule.kind) {
    case RULE_INFERRED:
        return step_inferred(walk, rule, frame);
    case RULE_SIGNAL_RETURN:
        return step_signal_context(walk, frame);
    case RULE_AFTER_CLONE:
        walk->finished = walk->registers.value[ARM64_X0] == 0;
        return walk->finished ? PROBLEM_NONE : walk_step_simple(walk, by_link);
    case RULE_GO_VDSO_CALL:
        return step_go_vdso_call(walk, rule);
    default:
        /* A recording may lack the vDSO. That calls nothing outside itself, so a handler returns there. */
        if (!walk->interrupted && walk->callee != frame->binary && text_equal(frame->binary->path, "[vdso]"))
            return step_signal_context(walk, frame);
        return step_without_rule(walk, frame);
    }
}
