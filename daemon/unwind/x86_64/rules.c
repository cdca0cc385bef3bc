/* Rules for x86-64 code that the unwind tables leave out. */
#include "unwind/go_rule.h"
#include "unwind/stepper.h"
#include "unwind/x86_64/steps.h"
#include "x86_64/stack_effect.h"

static bool find_go_rule(const struct image *image, uint64_t address, bool interrupted, struct rule *ret)
{
    struct go_function function;

    *ret = machine_code_rule(image_bytes_at(image, address), interrupted);
    if (ret->kind == RULE_SIGNAL_RETURN)
        return true;
    if (!go_table_find_function(image->go, address, &function) || function.sp_delta > INT32_MAX - 8)
        return false;
    *ret = rule_frameless((int32_t)function.sp_delta);
    ret->kind = go_rule_kind(&function);
    return true;
}

static bool follows_call(struct reader code)
{
    int32_t distance;

    return machine_code_follows_call(code, &distance);
}

static struct rule find_rule_without_tables(const struct image *image, uint64_t address, bool interrupted)
{
    if (image->entry_point > 0 && address - image->entry_point < ENTRY_CODE_SIZE &&
        machine_code_is_entry(image_bytes_at(image, image->entry_point), address - image->entry_point))
        return (struct rule){.kind = RULE_ENTRY};

    struct reader code = image_bytes_at(image, address);
    struct rule rule = machine_code_rule(code, interrupted);
    reader_bytes(&code, interrupted ? 0 : 1);
    if (rule.kind == RULE_FRAME_POINTER)
        stack_effect_rule(code, interrupted, &rule);
    return rule;
}

const struct stepper stepper_x86_64 = {
    &arch_x86_64,
    .find_go_rule = find_go_rule,
    .find_rule_without_tables = find_rule_without_tables,
    .follows_call = follows_call,
    .is_fiber_entry = stack_effect_is_entry,
    .step = x86_64_step,
};
