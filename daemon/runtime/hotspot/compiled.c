/* Frames of compiled methods. Each has a fixed size, a multiple of 16, and its caller's frame pointer just
 * below its return address. */
#include "runtime/hotspot/steps.h"

#define LONGEST_PROLOGUE 48
#define MAX_PUSHED_WORDS 3

enum opcode {
    OPCODE_POP_BP = 0x5d,
    OPCODE_ARITHMETIC = 0x81,
    OPCODE_SHORT_ARITHMETIC = 0x83,
    OPCODE_STORE = 0x89,
    OPCODE_LOAD = 0x8b,
};

#define ARITHMETIC_SUBTRACT 5

static bool is_in_prologue(const struct blob_header *header, uint64_t ip)
{
    return ip < header->frame_complete || ip - header->osr_entry < LONGEST_PROLOGUE;
}

static bool sets_frame_pointer(const struct instruction *next)
{
    return (next->opcode == OPCODE_LOAD && next->reg == ENCODED_BP && next->direct == ENCODED_SP) ||
           (next->opcode == OPCODE_STORE && next->reg == ENCODED_SP && next->direct == ENCODED_BP);
}

/* How much of the frame is on the stack while the stack pointer is aligned: all of it, or two words just
 * after BP is pushed and just before it is popped. C2 may make room first, and save BP afterwards. */
static uint64_t find_size(const struct blob_header *header, uint64_t ip, struct reader code,
                          bool *has_saved_fp)
{
    struct instruction next;

    if (!instruction_decode(&code, &next))
        return header->frame_size;
    if (next.opcode == OPCODE_POP_BP && next.embedded == ENCODED_BP)
        return 2 * WORD;
    if (!is_in_prologue(header, ip) || (sets_frame_pointer(&next) && !instruction_decode(&code, &next)))
        return header->frame_size;
    if ((next.opcode == OPCODE_ARITHMETIC || next.opcode == OPCODE_SHORT_ARITHMETIC) &&
        next.reg == ARITHMETIC_SUBTRACT && next.direct == ENCODED_SP)
        return 2 * WORD;
    *has_saved_fp = next.opcode != OPCODE_STORE || next.reg != ENCODED_BP || next.base != ENCODED_SP;
    return header->frame_size;
}

/* Code pushes a few words around some calls of stubs. */
static enum problem leave_loosely(const struct step *step, uint64_t top)
{
    enum problem problem = PROBLEM_JVM_FRAME_UNKNOWN;

    for (size_t pushed = 0; pushed <= MAX_PUSHED_WORDS && problem == PROBLEM_JVM_FRAME_UNKNOWN; pushed++)
        if ((top + pushed * WORD) % CALL_ALIGNMENT == 0)
            problem = step_leave(step, top + pushed * WORD, CALLER_OF_JAVA);
    return problem;
}

static void name_site(const struct step *step, struct blob *blob, uint64_t address)
{
    step->frame->kind = FRAME_JAVA;
    step->frame->site = blob_site(step->jvm, blob, address);
}

static enum problem step_interrupted(const struct step *step, struct blob *blob)
{
    const struct blob_header *header = &blob->header;
    const uint64_t ip = walk_ip(step->walk), sp = walk_sp(step->walk), fp = walk_fp(step->walk);
    const uint64_t top = step_word(step, sp);
    uint8_t buffer[CODE_AHEAD];
    struct reader code = step_code(step, buffer);
    bool has_saved_fp = true;

    if ((sp % CALL_ALIGNMENT != 0 || header->frame_size == 0) &&
        step_can_return_to(step, top, CALLER_OF_JAVA)) {
        name_site(step, blob, 0);

        /* The stubs after its code pass its own calls on to the interpreter. */
        if (ip >= header->stubs && range_holds(header->range, top))
            *step->frame = (struct java_frame){FRAME_STUB, .name = "static call stub",
                                               .is_unproven = step->frame->is_unproven};
        return step_return(step, top, sp + WORD, fp);
    }

    uint64_t size = find_size(header, ip, code, &has_saved_fp);
    bool is_in_body = size == header->frame_size && ip >= header->frame_complete;
    name_site(step, blob, is_in_body ? ip + 1 : 0);
    step->frame->is_approximate = is_in_body && blob->place_count > 0 && !step->jvm->describes_all_code;
    if (code.size == 0)
        return PROBLEM_JVM_CODE_UNPROVEN;

    enum problem problem = size == 0 ? PROBLEM_JVM_FRAME_UNKNOWN : leave_loosely(step, sp + size);
    if (!has_saved_fp)
        step->walk->registers.value[X86_64_BP] = fp;
    return problem;
}

enum problem step_compiled(const struct step *step, struct blob *blob)
{
    const struct blob_header *header = &blob->header;
    const uint64_t sp = walk_sp(step->walk);
    uint64_t ip = walk_ip(step->walk);

    if (step->walk->interrupted)
        return step_interrupted(step, blob);
    if (blob_is_deopt_handler(blob, ip))
        ip = step_word(step, sp + header->original_pc);
    if (!range_holds(header->range, ip) || header->frame_size == 0) {
        name_site(step, blob, 0);
        return PROBLEM_JVM_FRAME_UNKNOWN;
    }
    name_site(step, blob, ip);
    return step->callee == FRAME_JAVA ? step_leave(step, sp + header->frame_size, CALLER_OF_JAVA)
                                      : leave_loosely(step, sp + header->frame_size);
}
