/* Unwinds the code that the interpreters' JIT compilers generate. It has no tables, and on x86-64 mostly no
 * frame pointer. The calls in it are in the interpreter's chain like any others. */
#include "runtime/interpreter/interpreter.h"
#include "unwind/image_rule.h"
#include "unwind/stepper.h"
#include "x86_64/machine_code.h"

/* How much compiled code puts on the stack: Ruby's only saves registers. */
#define LARGEST_RUBY_FRAME 128
#define LARGEST_PYTHON_FRAME 512

#define LOOP_PROBES 4

/* On x86-64, *distance is 0 for an indirect call. */
static bool returns_to_interpreter(const struct interpreted_program *program, const struct walk *walk,
                                   uint64_t address, int32_t *distance)
{
    const struct mapping *mapping = address_space_find(walk->space, address);

    *distance = 0;
    if (!mapping || mapping->binary != program->binary)
        return false;
    return walk->arch == &arch_x86_64 ? machine_code_follows_call(walk_code_at(walk, address), distance)
                                      : stepper_of(walk->arch)->follows_call(walk_code_at(walk, address));
}

/* An address at which the loop has its whole frame, and nothing more: two places agree on the rule. */
static void find_loop_body(struct interpreted_program *program)
{
    uint64_t stride = program->loop.parts[0].size / (LOOP_PROBES + 1);
    struct rule last = {0};

    for (unsigned i = 1; stride > 0 && i <= LOOP_PROBES && !program->loop_body; i++) {
        uint64_t address = program->loop.parts[0].start + i * stride;
        struct rule rule = image_rule_find(program->binary->image, address, false);

        if (rule.kind == RULE_SIMPLE && rule.cfa_offset == last.cfa_offset && rule.from_fp == last.from_fp) {
            program->loop_body = address;
            program->loop_rule = rule;
        }
        last = rule;
    }
}

/* PHP jumps to its compiled code, which so runs in the frame of the loop. */
static bool step_php(struct interpreted_program *program, struct walk *walk)
{
    struct walk caller = *walk;
    int32_t distance;

    if (walk_ip(walk) < program->shared_code_start || walk_ip(walk) >= program->shared_code_end)
        return false; /* such as that of a regular expression */
    find_loop_body(program);
    if (!program->loop_body || walk_step_simple(&caller, program->loop_rule) ||
        !returns_to_interpreter(program, walk, walk_ip(&caller), &distance))
        return false;
    walk->registers.value[walk->arch->ip] = program->bias + program->loop_body + 1;
    walk->interrupted = false;
    return true;
}

/* Python and Ruby call their compiled code through a pointer. Makes *caller the walk after such a call, if it
 * has pushed this many bytes since. */
static bool try_return(const struct interpreted_program *program, const struct walk *walk, int32_t pushed,
                       struct walk *caller)
{
    struct rule rule = rule_frameless(pushed);
    int32_t distance;

    if (walk_fp(walk) == walk_sp(walk) + (uint64_t)pushed - 8)
        rule.saved[SAVED_BP] = 2;
    *caller = *walk;
    return walk_step_simple(caller, rule) == PROBLEM_NONE &&
           returns_to_interpreter(program, walk, walk_ip(caller), &distance) && distance == 0;
}

static bool step_ruby(const struct interpreted_program *program, struct walk *walk)
{
    struct walk caller;

    for (int32_t pushed = 0; pushed <= LARGEST_RUBY_FRAME; pushed += 8)
        if (try_return(program, walk, pushed, &caller)) {
            *walk = caller;
            return true;
        }
    return false;
}

/* The address of the first entry frame at or above a stack pointer. */
static uint64_t entry_above(struct reader steps, uint64_t sp)
{
    struct step step;

    while (reader_left(&steps) > 0) {
        reader_copy(&steps, &step, sizeof(step));
        if (step.type == STEP_ENTRY && step.value >= sp)
            return step.value;
    }
    return UINT64_MAX;
}

/* Whether the loop's frame holds this entry frame. Compiled code may have pushed the frame pointer that says
 * so, anywhere from sp on, to use the register. The right value makes the smallest frame. */
static bool settle_loop_frame(const struct interpreted_program *program, struct walk *loop, uint64_t sp,
                              uint64_t entry)
{
    struct rule rule = image_rule_find(program->binary->image, walk_ip(loop) - 1 - program->bias, false);
    uint64_t fp = walk_fp(loop), smallest = UINT64_MAX;
    int32_t distance;

    do {
        struct walk outer = *loop;

        outer.registers.value[loop->arch->fp] = fp;
        if (walk_step_simple(&outer, rule) == PROBLEM_NONE && entry < walk_sp(&outer) &&
            walk_sp(&outer) < smallest &&
            (returns_to_interpreter(program, loop, walk_ip(&outer), &distance) || !rule.from_fp)) {
            smallest = walk_sp(&outer);
            loop->registers.value[loop->arch->fp] = fp;
        }
        sp += 8;
    } while (rule.from_fp && sp < walk_sp(loop) && stack_read(loop->copy, sp - 8, &fp));
    return smallest != UINT64_MAX;
}

/* The frames of Python's compiled code have gaps, with old return addresses in them. The true one leads to
 * the call of the loop that has the next entry frame. */
static bool step_python(const struct interpreted_program *program, struct walk *walk, struct reader steps)
{
    struct walk caller;

    for (int32_t pushed = 0; pushed <= LARGEST_PYTHON_FRAME; pushed += 8)
        if (try_return(program, walk, pushed, &caller) &&
            loop_holds(&program->loop, walk_ip(&caller) - 1 - program->bias) &&
            settle_loop_frame(program, &caller, walk_sp(walk), entry_above(steps, walk_sp(&caller)))) {
            *walk = caller;
            return true;
        }
    return false;
}

/* Except on x86-64, compiled code keeps the frame pointer. */
static bool step_linked(const struct interpreted_program *program, struct walk *walk, struct frame frame)
{
    struct walk caller = *walk;
    int32_t distance;

    if (stepper_of(walk->arch)->step(&caller, (struct rule){.kind = RULE_FRAME_POINTER}, &frame) ||
        !returns_to_interpreter(program, walk, walk_ip(&caller), &distance))
        return false;
    *walk = caller;
    return true;
}

bool compiled_code_step(struct interpreted_program *program, struct reader steps, struct walk *walk,
                        const struct frame *callee, const struct frame *frame)
{
    binary_load(program->binary);
    interpreted_program_find_loop(program, program->file.loop);
    if (program->file.kind == CODE_PHP)
        return step_php(program, walk);

    /* What calls Python's loop directly is a stub of -X perf, which the unwinder knows. */
    if (program->file.kind == CODE_PYTHON && callee && callee->binary == program->binary &&
        loop_holds(&program->loop, callee->address))
        return false;
    if (walk->arch != &arch_x86_64)
        return step_linked(program, walk, *frame);
    return program->file.kind == CODE_RUBY ? step_ruby(program, walk) : step_python(program, walk, steps);
}
