/* The code has no tables, and a frame whose size depends on the expression. But it keeps its one argument in
 * the frame pointer's register, and that is the address of a variable near the bottom of its caller's frame.
 * So the return address is a few words below. */
#include "runtime/interpreter/regular_expression.h"

#include "binary/binary.h"
#include "unwind/image_rule.h"
#include "x86_64/machine_code.h"

#define CALL_ALIGNMENT 16
#define MOST_BELOW_VARIABLE 96
#define LEAST_VARIABLE_SIZE 80

/* The code pushes rbx, r15, r14, r13 and rbp, in that order. */
#define FRAME_POINTER_DEPTH 6

/* Old return addresses may lie about, but theirs is no frame that holds the variable and leads on. */
static bool is_caller(struct walk caller, uint64_t variable)
{
    const struct mapping *mapping = address_space_find(caller.space, walk_ip(&caller));
    struct frame frame;
    int32_t distance;

    if (!mapping || !mapping_frame(mapping, walk_ip(&caller) - 1, &frame))
        return false;
    binary_load(frame.binary);
    if (!machine_code_follows_call(walk_code_at(&caller, walk_ip(&caller)), &distance) || distance != 0)
        return false;

    struct rule rule = image_rule_find(frame.binary->image, frame.address, false);
    return rule.kind == RULE_SIMPLE && walk_step_simple(&caller, rule) == PROBLEM_NONE &&
           walk_sp(&caller) > variable + LEAST_VARIABLE_SIZE &&
           address_space_find(caller.space, walk_ip(&caller));
}

bool regular_expression_step(struct walk *walk)
{
    uint64_t variable = walk_fp(walk);
    struct rule rule = {.from_fp = true, .return_depth = 1, .saved[SAVED_BP] = FRAME_POINTER_DEPTH};

    for (int32_t below = variable % CALL_ALIGNMENT; below <= MOST_BELOW_VARIABLE; below += CALL_ALIGNMENT) {
        struct walk caller = *walk;

        rule.cfa_offset = -below;
        if (walk_step_simple(&caller, rule) == PROBLEM_NONE && is_caller(caller, variable)) {
            *walk = caller;
            return true;
        }
    }
    return false;
}
