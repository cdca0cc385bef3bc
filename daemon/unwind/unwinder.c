#include "unwind/unwinder.h"

#include "host/watchdog.h"
#include "unwind/image_rule.h"
#include "unwind/rule_cache.h"
#include "unwind/stepper.h"

#define STACK_ALIGNMENT 16
#define COPIED_PAGE (4 * KIB)

struct unwinder {
    struct rule_cache rules;
};

struct unwinder *unwinder_create(void)
{
    return NEW(struct unwinder);
}

void unwinder_destroy(struct unwinder *unwinder)
{
    if (unwinder)
        rule_cache_free(&unwinder->rules);
    free(unwinder);
}

struct rule unwinder_rule(struct unwinder *unwinder, const struct frame *frame, bool interrupted)
{
    const struct binary *binary = frame->binary;

    if (!binary->image || !binary->image->arch)
        return (struct rule){.kind = RULE_FRAME_POINTER};

    bool is_new;
    struct rule *rule = rule_cache_find(&unwinder->rules, binary->serial, frame->address, &is_new);
    if (is_new) {
        watchdog_parsing(WATCHDOG_UNWINDER, binary->file_identity);
        *rule = image_rule_find(binary->image, frame->address, interrupted);
        watchdog_parsing(WATCHDOG_UNWINDER, 0);
    }
    return *rule;
}

static bool is_on_goroutine(const struct walk *walk, struct rule rule)
{
    uint64_t sp = walk_sp(walk), cfa = sp + (uint64_t)rule.cfa_offset, caller;

    if (walk->copy->other.size > 0)
        return memory_holds(&walk->copy->other, sp);
    return walk->interrupted && rule.return_depth > 0 &&
           stack_read(walk->copy, cfa - (uint64_t)walk->arch->word_size * rule.return_depth, &caller) &&
           address_space_find(walk->space, caller);
}

static enum problem step_go_stack_switch(struct walk *walk, struct rule rule)
{
    const struct stack_copy *copy = walk->copy;
    uint64_t *value = walk->registers.value;

    if (is_on_goroutine(walk, rule))
        return walk_step_simple(walk, rule);
    if (copy->other.size == 0 || !memory_holds(&copy->other, copy->resume_sp)) {
        walk->finished = rule.kind == RULE_GO_MORE_STACK;
        return walk->finished ? PROBLEM_NONE : PROBLEM_STACK_COPY_SHORT;
    }
    value[walk->arch->ip] = copy->resume_ip;
    value[walk->arch->sp] = copy->resume_sp;
    if (walk->arch->link)
        value[walk->arch->link] = copy->resume_link;
    walk->interrupted = true;
    return PROBLEM_NONE;
}

/* Where there is a link register, the call has replaced it, and so Go has pushed it first. */
static enum problem step_injected_call(struct walk *walk, struct rule rule)
{
    enum problem problem = walk_step_simple(walk, rule);

    walk->interrupted = true;
    if (problem || !walk->arch->link)
        return problem;
    if (!stack_read(walk->copy, walk_sp(walk), &walk->registers.value[walk->arch->link]))
        return PROBLEM_STACK_COPY_SHORT;
    walk->registers.value[walk->arch->sp] += STACK_ALIGNMENT;
    return PROBLEM_NONE;
}

/* Many libraries give a fiber's first function a return address of 0. Wrong tables can lead to a 0 as well,
 * but then the real return address is a little further up; and so can a page that could not be copied. */
static bool is_at_top_of_fiber(const struct walk *walk)
{
    const struct stepper *stepper = stepper_of(walk->arch);
    const uint64_t top = walk_sp(walk), size = walk->arch->word_size;
    uint64_t word, below = 0;

    if (top % STACK_ALIGNMENT != 0 || !stepper->follows_call)
        return false;
    for (uint64_t offset = 0; offset < COPIED_PAGE && stack_read(walk->copy, top + offset, &word);
         offset += size)
        if (stepper->follows_call(walk_code_at(walk, word & walk->address_mask)))
            return false;
    for (uint64_t address = top - size; !below && address % COPIED_PAGE != 0; address -= size)
        if (!stack_read(walk->copy, address - size, &below))
            break;
    return below != 0;
}

/* A program begins with 0 in its link register. */
static enum problem step_by_tables(struct walk *walk, struct rule rule)
{
    enum problem problem = walk_step_simple(walk, rule);

    walk->finished = !problem && walk_ip(walk) == 0 && (rule.return_depth == 0 || is_at_top_of_fiber(walk));
    return problem;
}

static enum problem step(struct walk *walk, struct rule rule, struct frame *frame)
{
    switch (rule.kind) {
    case RULE_SIMPLE:
        return step_by_tables(walk, rule);
    case RULE_GENERAL:
        return walk_step_general(walk, frame);
    case RULE_INJECTED_CALL:
        return step_injected_call(walk, rule);
    case RULE_GO_STACK_SWITCH:
    case RULE_GO_MORE_STACK:
        return step_go_stack_switch(walk, rule);
    case RULE_ENTRY:
    case RULE_CONTEXT_ENTRY:
        frame->address += rule.kind == RULE_CONTEXT_ENTRY;
        walk->finished = true;
        return PROBLEM_NONE;
    case RULE_MALFORMED:
        return PROBLEM_BAD_UNWIND_RULES;
    default:
        return walk->needs_tables ? PROBLEM_NO_UNWIND_RULES : stepper_of(walk->arch)->step(walk, rule, frame);
    }
}

enum problem unwinder_walk(struct unwinder *unwinder, const struct address_space *space,
                           const struct stack_copy *copy, const struct walk_guide *guide,
                           struct binary *unknown, frame_vector *frames)
{
    struct walk walk = walk_begin(space, copy);
    const struct mapping *mapping = NULL;
    size_t leaf = frames->count;

    while (frames->count < TRACE_MAX_DEPTH) {
        uint64_t address = walk_ip(&walk) - !walk.interrupted;
        struct frame frame;

        if (!mapping || address < mapping->start || address >= mapping->end)
            mapping = address_space_find(space, address);
        if (!mapping || !mapping_frame(mapping, address, &frame)) {
            if (frames->count > leaf)
                return PROBLEM_BAD_UNWIND_RULES;
            vector_push(frames, (struct frame){.binary = unknown});
            return PROBLEM_UNMAPPED_CODE;
        }

        frame.stack_pointer = walk_sp(&walk);
        if (guide && frame.binary->generated &&
            guide->step(guide, &walk, walk.callee ? &frames->items[frames->count - 1] : NULL, &frame)) {
            vector_push(frames, frame);
            walk.callee = frame.binary;
            if (walk.cut)
                return walk.cut;
            continue;
        }

        bool is_foreign = frame.binary->image && frame.binary->image->arch != walk.arch;
        enum problem problem = is_foreign
                                   ? PROBLEM_NO_UNWIND_RULES
                                   : step(&walk, unwinder_rule(unwinder, &frame, walk.interrupted), &frame);
        vector_push(frames, frame);
        walk.callee = frame.binary;
        if (problem || walk.finished)
            return problem;
    }
    return PROBLEM_STACK_TOO_DEEP;
}
