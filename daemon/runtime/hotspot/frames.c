#include "runtime/hotspot/steps.h"

#include "base/text.h"
#include "x86_64/machine_code.h"

#define MAX_ARGUMENTS_SIZE (4 * KIB)

/* When a virtual thread goes on, only its innermost frames are brought back to the stack. The last of them
 * returns into a stub that fetches more. */
static bool is_return_barrier(const struct jvm *jvm, const struct blob *blob)
{
    return jvm->tables.version >= 21 && text_after(blob->name, "StubRoutines") &&
           strstr(blob->name, "ontinuation");
}

bool step_can_return_to(const struct step *step, uint64_t address, enum caller caller)
{
    struct jvm *jvm = step->jvm;
    int32_t distance;

    if (range_holds(jvm->interpreter, address) || address == jvm->call_stub_return)
        return true;
    if (!blob_may_be_at(jvm, address))
        return caller == CALLER_ANY &&
               machine_code_follows_call(walk_code_at(step->walk, address), &distance);

    struct blob *blob = blob_find(jvm, address);
    if (!blob || address <= blob->header.code)
        return false;
    if (!blob->header.method)
        return caller != CALLER_OF_JAVA || is_return_barrier(jvm, blob);
    return caller != CALLER_OF_JAVA || blob_is_deopt_handler(blob, address) ||
           blob_may_have_call(jvm, blob, address);
}

enum problem step_return(const struct step *step, uint64_t ip, uint64_t sp, uint64_t fp)
{
    struct walk *walk = step->walk;

    /* A frame that has taken its return address off the stack has no size. */
    if (sp + walk->interrupted <= walk_sp(walk))
        return PROBLEM_JVM_FRAME_UNKNOWN;
    walk->registers.value[X86_64_IP] = ip;
    walk->registers.value[X86_64_SP] = sp;
    walk->registers.value[X86_64_BP] = fp;
    walk->interrupted = walk->needs_tables = false;
    return PROBLEM_NONE;
}

enum problem step_leave(const struct step *step, uint64_t top, enum caller caller)
{
    uint64_t ip;

    if (!stack_read(step->walk->copy, top - WORD, &ip))
        return top - walk_sp(step->walk) < MIB ? PROBLEM_STACK_COPY_SHORT : PROBLEM_JVM_FRAME_UNKNOWN;
    if (!step_can_return_to(step, ip, caller))
        return blob_may_be_at(step->jvm, ip) && !blob_find(step->jvm, ip) ? PROBLEM_JVM_CODE_UNPROVEN
                                                                          : PROBLEM_JVM_FRAME_UNKNOWN;
    return step_return(step, ip, top, step_word(step, top - 2 * WORD));
}

struct reader step_code(const struct step *step, uint8_t buffer[CODE_AHEAD])
{
    const struct memory_copy *copied = &step->walk->copy->code;
    struct peek peek = jvm_peek(step->jvm);

    if (!step->walk->callee && copied->size >= 2 && (copied->bytes[0] || copied->bytes[1]))
        return reader_of(copied->bytes, copied->size);
    peek_bytes(&peek, walk_ip(step->walk), buffer, CODE_AHEAD);
    return reader_of(buffer, jvm_has_read(step->jvm, &peek) ? CODE_AHEAD : 0);
}

enum problem step_passing_call(const struct step *step, bool keeps_sp)
{
    const uint64_t sp = walk_sp(step->walk), kept = step_register(step, X86_64_R13);
    const uint64_t top = step_word(step, sp), held = step_register(step, X86_64_AX);
    bool is_on_top = step_can_return_to(step, top, CALLER_OF_JAVA);
    bool is_held = step->walk->interrupted && step_can_return_to(step, held, CALLER_OF_JAVA);
    uint64_t ip = is_held ? held : top;

    if ((!is_on_top && !is_held) || (is_on_top && ip != top))
        return PROBLEM_JVM_FRAME_UNKNOWN;

    /* The interpreter and the call stub find their frames by the frame pointer. */
    if (range_holds(step->jvm->interpreter, ip) || ip == step->jvm->call_stub_return)
        return step_return(step, ip, sp + WORD * is_on_top, walk_fp(step->walk));

    uint64_t caller_sp = keeps_sp || is_held ? kept : sp + WORD;
    if (caller_sp % CALL_ALIGNMENT != 0 || (!keeps_sp && caller_sp - sp > MAX_ARGUMENTS_SIZE))
        return PROBLEM_JVM_FRAME_UNKNOWN;
    return step_return(step, ip, caller_sp, walk_fp(step->walk));
}

bool java_frame_is_at(const struct jvm *jvm, const struct walk *walk)
{
    return blob_may_be_at(jvm, walk_ip(walk));
}

enum problem java_frame_step(struct jvm *jvm, struct walk *walk, enum frame_kind callee,
                             struct java_frame *ret)
{
    const struct step step = {jvm, walk, callee, ret};
    const uint64_t ip = walk_ip(walk);

    *ret = (struct java_frame){.kind = FRAME_STUB};
    if (range_holds(jvm->interpreter, ip))
        return step_interpreted(&step);
    if (ip == jvm->call_stub_return)
        return step_call_stub(&step);

    struct blob *blob = blob_find(jvm, ip);
    ret->is_unproven = !blob || !blob_is_proven(jvm, blob);
    if (!blob)
        return PROBLEM_JVM_CODE_UNPROVEN;
    if (blob->header.method)
        return step_compiled(&step, blob);
    return callee == FRAME_JAVA && !walk->interrupted && is_return_barrier(jvm, blob)
               ? step_gap(&step)
               : step_stub(&step, blob);
}
