/* Frames of the interpreter. They hang from the frame pointer, but while one is being built or taken down,
 * that is the caller's. Compiled code uses it for anything, or leaves it pointing at a much older frame. */
#include "runtime/hotspot/steps.h"

/* How far below the frame pointer each is kept. HotSpot does not export these. */
#define SLOT_CALLER_SP (1 * WORD)
#define SLOT_METHOD (3 * WORD)
#define SLOT_LOCALS (7 * WORD)
#define SLOT_POSITION (8 * WORD)

#define MAX_LOCALS_SIZE (64 * KIB * WORD)
#define LONGEST_EXIT 8 /* instructions */

enum opcode {
    OPCODE_COMPARE = 0x3b,
    OPCODE_POP = 0x58,
    OPCODE_SHORT_BRANCH = 0x70,
    OPCODE_LOAD = 0x8b,
    OPCODE_STORE_CONSTANT = 0xc7,
    OPCODE_INDIRECT = 0xff,
    OPCODE_BRANCH = OPCODE_ESCAPED | 0x80,
};

#define INDIRECT_JUMP 4

/* A method ends by leaving its frame, and then popping its return address, setting the stack pointer and
 * jumping. If the next instructions are the rest of that, this runs them. */
static bool run_exit(const struct step *step, struct reader code, uint64_t *ip, uint64_t *sp)
{
    static const uint8_t numbers[] = {X86_64_AX, X86_64_CX, X86_64_DX, X86_64_BX,
                                      X86_64_SP, X86_64_BP, X86_64_SI, X86_64_DI};
    uint64_t values[ENCODED_NONE];
    struct instruction next;

    for (size_t i = 0; i < ARRAY_SIZE(values); i++)
        values[i] = step_register(step, i < ARRAY_SIZE(numbers) ? numbers[i] : (int)i);
    for (int count = 0; count < LONGEST_EXIT && instruction_decode(&code, &next); count++) {
        bool is_direct = next.direct != ENCODED_NONE;

        if ((next.opcode & ~7) == OPCODE_POP) {
            values[next.embedded] = step_word(step, values[ENCODED_SP]);
            values[ENCODED_SP] += WORD;
        } else if (next.opcode == OPCODE_LOAD && is_direct && next.reg == ENCODED_SP) {
            values[ENCODED_SP] = values[next.direct];
        } else if (next.opcode == OPCODE_INDIRECT && is_direct && next.reg == INDIRECT_JUMP) {
            *ip = values[next.direct];
            *sp = values[ENCODED_SP];
            return true;
        } else if (next.opcode != OPCODE_COMPARE && (next.opcode & ~15) != OPCODE_SHORT_BRANCH &&
                   (next.opcode & ~15) != OPCODE_BRANCH &&
                   (next.opcode != OPCODE_STORE_CONSTANT || is_direct)) {
            break;
        }
    }
    return false;
}

static void name_method(const struct step *step, uint64_t method, uint64_t position)
{
    step->frame->kind = FRAME_JAVA;
    step->frame->site = method_interpreted_site(step->jvm, method, position);
}

/* For a call by a compiled method, an adapter makes room for the arguments, so its stack pointer is kept. */
static enum problem leave_frame(const struct step *step)
{
    const uint64_t fp = walk_fp(step->walk), sp = walk_sp(step->walk);
    uint64_t caller_sp = fp == sp ? step_register(step, X86_64_R13) : step_word(step, fp - SLOT_CALLER_SP);

    if (fp < sp || fp % WORD != 0)
        return PROBLEM_JVM_FRAME_UNKNOWN;

    enum problem problem = step_leave(step, fp + 2 * WORD, CALLER_OF_JAVA);
    if (problem)
        return problem;

    /* Frames that a virtual thread has brought back may keep none, if the caller has no use for it. */
    if (caller_sp >= fp + 2 * WORD && caller_sp - fp <= MAX_LOCALS_SIZE)
        step->walk->registers.value[X86_64_SP] = caller_sp;
    else if (!range_holds(step->jvm->interpreter, walk_ip(step->walk)))
        return PROBLEM_JVM_FRAME_UNKNOWN;
    return PROBLEM_NONE;
}

/* A method is entered with its address in BX. Some of the JVM's own then use that for other things. */
static void name_entered_method(const struct step *step)
{
    uint64_t method = step_register(step, X86_64_BX);

    if (step->walk->interrupted && method_is_known(step->jvm, method))
        name_method(step, method, 0);
}

/* Until the frame pointer is set and a few words are pushed, R13 is the caller's stack pointer. */
static enum problem step_entering(const struct step *step)
{
    const uint64_t fp = walk_fp(step->walk), sp = walk_sp(step->walk);

    name_entered_method(step);
    if (fp - sp <= 2 * WORD && fp < step_register(step, X86_64_R13))
        return leave_frame(step);
    return step_passing_call(step, true);
}

/* When an exception leaves a method, the frame goes while the register of its locals stays. */
static bool has_own_frame(const struct step *step)
{
    const uint64_t fp = walk_fp(step->walk), locals = step_word(step, fp - SLOT_LOCALS);

    return step_register(step, X86_64_R14) == (step->jvm->tables.version >= 21 ? fp + locals * WORD : locals);
}

/* While the interpreter itself runs, and in the plain C functions that it calls, R13 is ahead of the slot. */
static uint64_t find_position(const struct step *step, uint64_t address)
{
    const uint64_t running = step_register(step, X86_64_R13);
    const struct method *method = step->callee == FRAME_OTHER ? method_find(step->jvm, address) : NULL;

    return method && range_holds(method->bytecode, running)
               ? running
               : step_word(step, walk_fp(step->walk) - SLOT_POSITION);
}

enum problem step_interpreted(const struct step *step)
{
    const struct walk *walk = step->walk;
    const uint64_t fp = walk_fp(walk), sp = walk_sp(walk);
    const bool is_entry = range_holds(step->jvm->method_entries, walk_ip(walk));

    step->frame->name = "Interpreter";
    if (walk->interrupted) {
        uint8_t buffer[CODE_AHEAD];
        struct reader code = step_code(step, buffer);
        uint64_t caller_ip, caller_sp;

        if (code.size == 0)
            return PROBLEM_JVM_CODE_UNPROVEN;
        if (run_exit(step, code, &caller_ip, &caller_sp))
            return step_can_return_to(step, caller_ip, CALLER_OF_JAVA)
                       ? step_return(step, caller_ip, caller_sp, fp)
                       : PROBLEM_JVM_FRAME_UNKNOWN;
    }
    if (is_entry && step_register(step, X86_64_R13) - sp <= MAX_LOCALS_SIZE)
        return step_entering(step);
    if (step->callee == FRAME_DEOPTIMISING || fp < sp || fp - sp > MAX_LOCALS_SIZE ||
        (range_holds(step->jvm->unwinding, walk_ip(walk)) && !has_own_frame(step)))
        return PROBLEM_JVM_FRAME_UNKNOWN;
    if (!memory_holds(&walk->copy->stack, fp))
        return PROBLEM_STACK_COPY_SHORT;

    uint64_t method = step_word(step, fp - SLOT_METHOD);
    if (fp - sp >= SLOT_POSITION)
        name_method(step, method, find_position(step, method));
    else if (is_entry)
        name_entered_method(step);
    else
        return PROBLEM_JVM_FRAME_UNKNOWN;
    return leave_frame(step);
}
