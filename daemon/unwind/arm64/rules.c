/* Rules for arm64 code that the unwind tables leave out. */
#include "arm64/machine_code.h"
#include "arm64/stack_effect.h"
#include "base/text.h"
#include "unwind/arm64/steps.h"
#include "unwind/go_rule.h"
#include "unwind/stepper.h"

#define LARGEST_GO_FRAME (64 * MIB)

static struct reader next_code(const struct image *image, uint64_t address, bool interrupted)
{
    return image_bytes_at(image, address + !interrupted);
}

static enum rule_kind kind_of(const struct go_function *function)
{
    if (text_equal(function->name, "runtime.sigpanic"))
        return RULE_INJECTED_CALL;
    if (text_after(function->name, "runtime.callCgo") && function->sp_delta > 0)
        return RULE_GO_VDSO_CALL; /* these too move the stack pointer unseen */
    return go_rule_kind(function);
}

/* A frame of Go's has its return address at the very bottom, and the caller's frame pointer below that. */
static bool find_go_rule(const struct image *image, uint64_t address, bool interrupted, struct rule *ret)
{
    struct go_function function;

    (void)interrupted;
    if (!go_table_find_function(image->go, address, &function) || function.sp_delta > LARGEST_GO_FRAME)
        return false;

    uint32_t depth = function.sp_delta / sizeof(uint64_t);
    *ret = (struct rule){
        .cfa_offset = (int32_t)function.sp_delta,
        .kind = kind_of(&function),
        .return_depth = depth,
        .saved[ARM64_SAVED_FP] = depth > 0 && depth < UINT16_MAX ? (uint16_t)(depth + 1) : 0,
    };
    return true;
}

static struct rule find_rule_without_tables(const struct image *image, uint64_t address, bool interrupted)
{
    struct rule rule;

    if (image->entry_point > 0 && address - image->entry_point < ENTRY_CODE_SIZE &&
        arm64_is_entry(image_bytes_at(image, image->entry_point), address - image->entry_point))
        return (struct rule){.kind = RULE_ENTRY};
    return arm64_infer_rule(next_code(image, address, interrupted), interrupted, &rule)
               ? rule
               : (struct rule){.kind = RULE_FRAME_POINTER};
}

/* No call leads to a signal's trampoline, so the tables of the byte before it are another function's. And
 * those of clone() hold only for the old thread. */
static bool find_overriding_rule(const struct image *image, uint64_t address, bool interrupted,
                                 struct rule *ret)
{
    struct reader code = next_code(image, address, interrupted);

    *ret = (struct rule){.kind = arm64_is_signal_return(code) ? RULE_SIGNAL_RETURN : RULE_AFTER_CLONE};
    return ret->kind == RULE_SIGNAL_RETURN || (interrupted && arm64_is_after_clone(code));
}

const struct stepper stepper_arm64 = {
    &arch_arm64,
    .find_overriding_rule = find_overriding_rule,
    .find_go_rule = find_go_rule,
    .find_rule_without_tables = find_rule_without_tables,
    .follows_call = arm64_follows_call,
    .is_fiber_entry = arm64_is_fiber_entry,
    .step = arm64_step,
};
