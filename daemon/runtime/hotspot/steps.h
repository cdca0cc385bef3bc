/* What the steps through each kind of frame have in common. A step has a few candidates for its return
 * address, and takes one only if the code there can have made the call. */
#pragma once

#include "runtime/hotspot/frames.h"
#include "x86_64/instruction.h"
#include "x86_64/registers.h"

#define WORD sizeof(uint64_t)
#define CALL_ALIGNMENT 16

struct step {
    struct jvm *jvm;
    struct walk *walk;
    enum frame_kind callee;
    struct java_frame *frame;
};

enum caller {
    CALLER_OF_JAVA, /* a call that the JVM has a record of */
    CALLER_OF_STUB, /* anywhere in generated code */
    CALLER_ANY,     /* or native code, after a call */
};

static inline uint64_t step_register(const struct step *step, int number)
{
    return step->walk->registers.value[number];
}

/* 0 if it is not in the copy. */
static inline uint64_t step_word(const struct step *step, uint64_t address)
{
    uint64_t word;

    return stack_read(step->walk->copy, address, &word) ? word : 0;
}

bool step_can_return_to(const struct step *step, uint64_t address, enum caller caller);

/* Ends the step with the caller's registers. */
enum problem step_return(const struct step *step, uint64_t ip, uint64_t sp, uint64_t fp);

/* Likewise, for a frame whose top words are the return address and the caller's frame pointer. */
enum problem step_leave(const struct step *step, uint64_t top, enum caller caller);

/* The instructions from the frame's next one on; empty if they have yet to be read. They are in the sample's
 * copy or in buffer. */
#define CODE_AHEAD 32
struct reader step_code(const struct step *step, uint8_t buffer[CODE_AHEAD]);

/* For code that passes a call on before the callee has a frame: the return address is at the top of the
 * stack, or in AX. keeps_sp says that R13 is sure to hold the caller's stack pointer. */
enum problem step_passing_call(const struct step *step, bool keeps_sp);

enum problem step_interpreted(const struct step *step);
enum problem step_compiled(const struct step *step, struct blob *blob);
enum problem step_stub(const struct step *step, const struct blob *blob);
enum problem step_call_stub(const struct step *step);
enum problem step_gap(const struct step *step);
