/* Frames of the code that HotSpot generates for itself. Few stubs say how large their frames are, and a stack
 * is full of old return addresses, so a caller is taken only with some evidence. */
#include "runtime/hotspot/steps.h"

#include "base/text.h"

#define MAX_FRAME_SIZE (4 * KIB)
#define MAX_GAP_SIZE (2 * KIB)

#define OPCODE_CALL 0xe8

/* Whether a return address follows a call into the blob: a direct one, or through R10. */
static bool has_called(const struct step *step, uint64_t address, const struct blob *blob)
{
    static const uint8_t load_r10[] = {0x49, 0xba}, call_r10[] = {0x41, 0xff, 0xd2};
    uint8_t bytes[sizeof(load_r10) + WORD + sizeof(call_r10)];
    struct reader code = reader_of(bytes, sizeof(bytes));
    struct peek peek = jvm_peek(step->jvm);

    peek_bytes(&peek, address - sizeof(bytes), bytes, sizeof(bytes));
    if (!jvm_has_read(step->jvm, &peek))
        return false;
    if (memcmp(reader_bytes(&code, sizeof(load_r10)), load_r10, sizeof(load_r10)) == 0 &&
        memcmp(bytes + sizeof(load_r10) + WORD, call_r10, sizeof(call_r10)) == 0)
        return range_holds(blob->header.range, reader_u64(&code));
    reader_seek(&code, sizeof(bytes) - 1 - sizeof(int32_t));
    return reader_u8(&code) == OPCODE_CALL &&
           range_holds(blob->header.range, address + (uint64_t)(int64_t)(int32_t)reader_u32(&code));
}

/* Looks up the stack for the call of the stub. The frame pointer alone is believed only if nothing on the way
 * to it could be a return address, since it may be that of an older frame. */
static enum problem search_for_caller(const struct step *step, const struct blob *blob)
{
    const uint64_t sp = walk_sp(step->walk), fp = walk_fp(step->walk);
    bool is_first = true;

    for (uint64_t top = sp + WORD; top - sp <= MAX_FRAME_SIZE; top += WORD) {
        const uint64_t ip = step_word(step, top - WORD);
        const bool is_linked = top == fp + 2 * WORD;

        if (step_can_return_to(step, ip, is_linked ? CALLER_ANY : CALLER_OF_STUB)) {
            if ((is_linked && is_first) || has_called(step, ip, blob))
                return is_linked || top - sp == blob->header.frame_size ? step_leave(step, top, CALLER_ANY)
                                                                        : step_return(step, ip, top, fp);
            is_first = false;
        } else if (blob_may_be_at(step->jvm, ip) && !blob_find(step->jvm, ip)) {
            is_first = false;
        }
        if (is_linked)
            break;
    }
    return PROBLEM_JVM_FRAME_UNKNOWN;
}

/* An adapter that has the JVM patch its caller keeps its stack pointer in R13 meanwhile. */
static enum problem step_adapter(const struct step *step)
{
    const uint64_t sp = step_register(step, X86_64_R13), ip = step_word(step, sp);

    if (step->walk->interrupted)
        return step_passing_call(step, false);
    return sp - walk_sp(step->walk) <= MAX_FRAME_SIZE && step_can_return_to(step, ip, CALLER_OF_JAVA)
               ? step_return(step, ip, sp + WORD, walk_fp(step->walk))
               : PROBLEM_JVM_FRAME_UNKNOWN;
}

enum problem step_stub(const struct step *step, const struct blob *blob)
{
    const struct walk *walk = step->walk;
    const uint64_t sp = walk_sp(walk), top = step_word(step, sp), size = blob->header.frame_size;

    step->frame->name = *blob->name ? blob->name : "stub";
    if (text_after(blob->name, "Deoptimization") || text_after(blob->name, "UncommonTrap"))
        step->frame->kind = FRAME_DEOPTIMISING;
    if (text_ends_with(blob->name, " adapters"))
        return step_adapter(step);
    if (!walk->interrupted && size > 0)
        return step_leave(step, sp + size, CALLER_ANY);

    /* Stubs that dispatch a call have no frame, nor have some that the JVM calls itself. */
    if (walk->interrupted &&
        step_can_return_to(step, top, blob_may_be_at(step->jvm, top) ? CALLER_OF_JAVA : CALLER_ANY) &&
        (sp % CALL_ALIGNMENT != 0 || text_equal(blob->name, "vtable chunks")))
        return step_return(step, top, sp + WORD, walk_fp(walk));
    return search_for_caller(step, blob);
}

/* Native code calls Java through this one, which saves the registers that Java code does not preserve. */
enum problem step_call_stub(const struct step *step)
{
    static const int saved[] = {X86_64_BX, X86_64_R12, X86_64_R13, X86_64_R14, X86_64_R15};
    const uint64_t fp = walk_fp(step->walk), first_saved = fp - 7 * WORD;

    step->frame->name = "call_stub";
    for (size_t i = 0; i < ARRAY_SIZE(saved); i++)
        step->walk->registers.value[saved[i]] = step_word(step, first_saved - i * WORD);
    return step_leave(step, fp + 2 * WORD, CALLER_ANY);
}

/* Above the frames of a virtual thread lies the one in which its carrier entered it. That was called by
 * Continuation.run, whether it is interpreted or compiled. */
enum problem step_gap(const struct step *step)
{
    const uint64_t sp = walk_sp(step->walk);

    step->frame->kind = FRAME_GAP;
    step->frame->name = "[parked frames]";
    for (uint64_t top = sp + CALL_ALIGNMENT - sp % CALL_ALIGNMENT; top - sp <= MAX_GAP_SIZE; top += WORD) {
        struct walk carrier = *step->walk, further;
        struct java_frame frame;

        if (!blob_may_be_at(step->jvm, step_word(step, top - WORD)) ||
            step_leave(&(struct step){step->jvm, &carrier, step->callee, &frame}, top, CALLER_OF_JAVA))
            continue;
        further = carrier;
        if (!java_frame_step(step->jvm, &further, FRAME_GAP, &frame) && frame.site &&
            text_equal(frame.site->label.name, "jdk.internal.vm.Continuation.run")) {
            *step->walk = carrier;
            return PROBLEM_NONE;
        }
    }
    return PROBLEM_JVM_FRAME_UNKNOWN;
}
