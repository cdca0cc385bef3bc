#include "unwind/unwinder.h"

#include <errno.h>

#include "base/hash.h"
#include "base/text.h"
#include "cfi/cfi_row.h"
#include "host/watchdog.h"
#include "unwind/expression.h"
#include "unwind/stack_memory.h"
#include "unwind/x86_64/machine_code.h"
#include "unwind/x86_64/stack_effect.h"

/* 3 MiB. A compiler, the worst case known, calls from about 20,000 addresses. */
#define CACHED_RULES (1U << 17)

/* A frame pointer further than this from the stack pointer is just a number in BP. */
#define LARGEST_FRAME (8 * MIB)
#define LARGEST_FRAMELESS_FUNCTION (16 * KIB)

struct cached_rule {
    uint64_t address;
    uint32_t binary_serial;
    struct rule rule;
};

struct unwinder {
    struct cached_rule cache[CACHED_RULES];
};

struct walk {
    const struct address_space *space;
    const struct stack_copy *copy;
    struct registers registers;
    bool interrupted; /* IP is the next instruction to run, rather than a return address */
    bool finished;
    const struct binary *callee; /* that of the frame before, or NULL */
};

struct unwinder *unwinder_create(void)
{
    return NEW(struct unwinder);
}

void unwinder_destroy(struct unwinder *unwinder)
{
    free(unwinder);
}

static struct rule rule_for(struct unwinder *unwinder, const struct frame *frame, bool interrupted)
{
    const struct binary *binary = frame->binary;

    if (!binary->image)
        return (struct rule){.kind = RULE_FRAME_POINTER};

    struct cached_rule *slot =
        &unwinder->cache[hash_u64(frame->address ^ (uint64_t)binary->serial << 40) % CACHED_RULES];
    if (slot->address != frame->address || slot->binary_serial != binary->serial) {
        watchdog_parsing(WATCHDOG_UNWINDER, binary->file_identity);
        *slot = (struct cached_rule){frame->address, binary->serial,
                                     rule_find(binary->image, frame->address, interrupted)};
        watchdog_parsing(WATCHDOG_UNWINDER, 0);
    }
    return slot->rule;
}

static enum problem step_simple(struct walk *walk, struct rule rule)
{
    static const uint8_t preserved[] = PRESERVED_REGISTERS;
    uint64_t *value = walk->registers.value,
             cfa = value[rule.cfa_register] + (uint64_t)(int64_t)rule.cfa_offset;

    if (cfa <= value[REGISTER_SP])
        return PROBLEM_BAD_UNWIND_RULES;
    if (!stack_read(walk->copy, cfa - 8, &value[REGISTER_IP]))
        return PROBLEM_STACK_COPY_SHORT;

    /* In an epilogue the tables still name slots that have been popped: those registers are restored. */
    for (size_t i = 0; i < ARRAY_SIZE(preserved); i++)
        if (rule.saved[i])
            stack_read(walk->copy, cfa - UINT64_C(8) * rule.saved[i], &value[preserved[i]]);
    value[REGISTER_SP] = cfa;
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

static enum problem step_general(struct walk *walk, struct frame *frame)
{
    struct registers caller = walk->registers;
    struct cfi_entry entry;
    struct cfi_row row;
    uint64_t cfa = 0;

    if (image_find_cfi(frame->binary->image, frame->address, &entry) < 0 ||
        !cfi_row_at(&entry, frame->address, &row) || row.registers[REGISTER_IP].kind == CFI_SAME)
        return PROBLEM_BAD_UNWIND_RULES;

    int r = apply_rule(walk, &row.cfa, NULL, &cfa);
    if (r == 0)
        r = apply_rule(walk, &row.registers[REGISTER_IP], &cfa, &caller.value[REGISTER_IP]);
    if (r < 0)
        return r == -EFAULT ? PROBLEM_STACK_COPY_SHORT : PROBLEM_BAD_UNWIND_RULES;
    caller.value[REGISTER_SP] = cfa;
    for (int number = 0; number < REGISTER_IP; number++)
        (void)apply_rule(walk, &row.registers[number], &cfa, &caller.value[number]);

    /* No call led to a signal's trampoline, so the byte before it is not its own. */
    frame->address += entry.signal_frame && !walk->interrupted;
    walk->registers = caller;
    walk->interrupted = entry.signal_frame;
    return PROBLEM_NONE;
}

static enum problem step_signal_context(struct walk *walk, struct frame *frame)
{
    /* Where struct ucontext has each register, in words. */
    static const uint8_t slots[REGISTER_COUNT] = {18, 17, 19, 16, 14, 13, 15, 20, 5,
                                                  6,  7,  8,  9,  10, 11, 12, 21};
    uint64_t context = walk->registers.value[REGISTER_SP];

    for (int number = 0; number < REGISTER_COUNT; number++)
        if (!stack_read(walk->copy, context + UINT64_C(8) * slots[number], &walk->registers.value[number]))
            return PROBLEM_STACK_COPY_SHORT;
    frame->address += !walk->interrupted;
    walk->interrupted = true;
    return PROBLEM_NONE;
}

/* The code of the process at an address; empty if it is not that of a file. */
static struct reader code_at(const struct walk *walk, uint64_t address)
{
    const struct mapping *mapping = address_space_find(walk->space, address);
    struct frame frame;

    if (!mapping || !mapping_frame(mapping, address, &frame) || !frame.binary->image)
        return (struct reader){0};
    return image_bytes_at(frame.binary->image, frame.address);
}

/* Compilers leave out the frame of a function that calls nothing, even when told to keep frame pointers. It
 * shows as a word on top of the stack that returns from a call to this very function. */
static bool is_in_frameless_function(const struct walk *walk)
{
    const uint64_t *value = walk->registers.value;
    uint64_t top;
    int32_t distance;

    if (!walk->interrupted || !stack_read(walk->copy, value[REGISTER_SP], &top) ||
        !machine_code_follows_call(code_at(walk, top), &distance) || distance == 0)
        return false;

    uint64_t start = top + (uint64_t)(int64_t)distance;
    return value[REGISTER_IP] - start < LARGEST_FRAMELESS_FUNCTION &&
           !machine_code_sets_up_frame(code_at(walk, start));
}

/* With -X perf, Python's interpreter calls itself through a generated stub for each function, which only
 * aligns the stack. */
static bool is_in_python_stub(const struct walk *walk, const struct frame *frame)
{
    const uint64_t *value = walk->registers.value;
    uint64_t caller;
    int32_t distance;

    if (!frame->binary->generated || !walk->callee || !walk->callee->image ||
        value[REGISTER_BP] == value[REGISTER_SP] || !strstr(text_base_name(walk->callee->path), "python") ||
        !stack_read(walk->copy, value[REGISTER_SP] + 8, &caller))
        return false;

    const struct mapping *mapping = address_space_find(walk->space, caller);
    return mapping && mapping->binary == walk->callee &&
           machine_code_follows_call(code_at(walk, caller), &distance);
}

static enum problem step_frame_pointer(struct walk *walk)
{
    const uint64_t *value = walk->registers.value;
    struct rule rule = {.cfa_offset = 16, .cfa_register = REGISTER_BP, .saved = {[1] = 2}};

    if (is_in_frameless_function(walk))
        return step_simple(walk, rule_frameless(0));
    if (value[REGISTER_BP] - value[REGISTER_SP] > LARGEST_FRAME || value[REGISTER_BP] % 8 != 0)
        return PROBLEM_NO_UNWIND_RULES;

    enum problem problem = step_simple(walk, rule);
    if (!problem && !address_space_find(walk->space, value[REGISTER_IP] - 1))
        return PROBLEM_NO_UNWIND_RULES;
    return problem;
}

/* A return address follows a call, or is a signal's trampoline; generated code cannot be looked at. */
static bool is_return_address(const struct walk *walk, uint64_t address)
{
    const struct mapping *mapping = address_space_find(walk->space, address - 1);
    struct reader code = code_at(walk, address);
    int32_t distance;

    return mapping && (mapping->binary->generated || machine_code_follows_call(code, &distance) ||
                       machine_code_rule(code, true).kind == RULE_SIGNAL_RETURN);
}

static enum problem step_inferred(struct walk *walk, struct rule rule)
{
    struct walk caller = *walk;
    enum problem problem = step_simple(&caller, rule);

    if (problem == PROBLEM_STACK_COPY_SHORT)
        return problem;
    if (problem || !is_return_address(walk, caller.registers.value[REGISTER_IP]))
        return step_frame_pointer(walk);
    *walk = caller;
    return PROBLEM_NONE;
}

static enum problem step_without_rule(struct walk *walk, const struct frame *frame)
{
    const struct memory_copy *code = &walk->copy->code;
    struct rule rule;

    if (frame->binary->generated && !walk->callee &&
        stack_effect_edge_rule(reader_of(code->bytes, code->size), &rule))
        return step_inferred(walk, rule);
    return is_in_python_stub(walk, frame) ? step_simple(walk, rule_frameless(8)) : step_frame_pointer(walk);
}

static bool is_on_goroutine(const struct walk *walk, struct rule rule)
{
    uint64_t sp = walk->registers.value[REGISTER_SP], caller;

    if (walk->copy->other.size > 0)
        return memory_holds(&walk->copy->other, sp);
    return walk->interrupted && stack_read(walk->copy, sp + (uint64_t)rule.cfa_offset - 8, &caller) &&
           address_space_find(walk->space, caller);
}

static enum problem step_go_stack_switch(struct walk *walk, struct rule rule)
{
    const struct stack_copy *copy = walk->copy;
    uint64_t *value = walk->registers.value;

    if (is_on_goroutine(walk, rule))
        return step_simple(walk, rule);
    if (copy->other.size == 0 || !memory_holds(&copy->other, copy->resume_sp)) {
        walk->finished = rule.kind == RULE_GO_MORE_STACK;
        return walk->finished ? PROBLEM_NONE : PROBLEM_STACK_COPY_SHORT;
    }
    value[REGISTER_IP] = copy->resume_ip;
    value[REGISTER_SP] = copy->resume_sp;
    walk->interrupted = true;
    return PROBLEM_NONE;
}

static enum problem step_injected_call(struct walk *walk, struct rule rule)
{
    enum problem problem = step_simple(walk, rule);

    walk->interrupted = true;
    return problem;
}

static enum problem step(struct walk *walk, struct rule rule, struct frame *frame)
{
    switch (rule.kind) {
    case RULE_SIMPLE:
        return step_simple(walk, rule);
    case RULE_GENERAL:
        return step_general(walk, frame);
    case RULE_FRAME_POINTER:
        return step_without_rule(walk, frame);
    case RULE_INFERRED:
        return step_inferred(walk, rule);
    case RULE_SIGNAL_RETURN:
        return step_signal_context(walk, frame);
    case RULE_AFTER_CLONE:
        walk->finished = walk->registers.value[REGISTER_AX] == 0;
        return walk->finished ? PROBLEM_NONE : step_simple(walk, rule_frameless(0));
    case RULE_INJECTED_CALL:
        return step_injected_call(walk, rule);
    case RULE_GO_STACK_SWITCH:
    case RULE_GO_MORE_STACK:
        return step_go_stack_switch(walk, rule);
    case RULE_GO_VDSO_CALL:
        walk->registers.value[REGISTER_SP] = walk->registers.value[REGISTER_BP];
        return step_simple(walk, rule_frameless(8));
    case RULE_ENTRY:
    case RULE_CONTEXT_ENTRY:
        frame->address += rule.kind == RULE_CONTEXT_ENTRY;
        walk->finished = true;
        return PROBLEM_NONE;
    default:
        return PROBLEM_BAD_UNWIND_RULES;
    }
}

enum problem unwinder_walk(struct unwinder *unwinder, const struct address_space *space,
                           const struct stack_copy *copy, struct binary *unknown, frame_vector *frames)
{
    struct walk walk = {space, copy, copy->registers, .interrupted = true};
    const struct mapping *mapping = NULL;
    size_t leaf = frames->count;

    while (frames->count < TRACE_MAX_DEPTH) {
        uint64_t address = walk.registers.value[REGISTER_IP] - !walk.interrupted;
        struct frame frame;

        if (!mapping || address < mapping->start || address >= mapping->end)
            mapping = address_space_find(space, address);
        if (!mapping || !mapping_frame(mapping, address, &frame)) {
            if (frames->count > leaf)
                return PROBLEM_BAD_UNWIND_RULES;
            vector_push(frames, (struct frame){.binary = unknown});
            return PROBLEM_UNMAPPED_CODE;
        }

        frame.stack_pointer = walk.registers.value[REGISTER_SP];

        enum problem problem = step(&walk, rule_for(unwinder, &frame, walk.interrupted), &frame);
        vector_push(frames, frame);
        walk.callee = frame.binary;
        if (problem || walk.finished)
            return problem;
    }
    return PROBLEM_STACK_TOO_DEEP;
}
