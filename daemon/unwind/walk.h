/* A walk up one copy of a stack, and the steps that are the same on every architecture. A step turns the
 * registers into the caller's, or returns why it cannot. */
#pragma once

#include "arch/arch.h"
#include "model/record.h"
#include "process/address_space.h"
#include "unwind/stack_memory.h"

struct walk {
    const struct arch *arch;
    const struct address_space *space;
    const struct stack_copy *copy;
    struct registers registers;
    bool interrupted;  /* IP is the next instruction to run, rather than a return address */
    bool needs_tables; /* the frame is on a second stack, of which the stack pointer tells nothing */
    bool finished;
    enum problem cut;            /* set by a guide that knows a frame, but not its caller */
    const struct binary *callee; /* that of the frame before, or NULL */
    uint64_t address_mask;       /* clears the signature of a return address */
};

/* At the leaf. */
struct walk walk_begin(const struct address_space *space, const struct stack_copy *copy);

static inline uint64_t walk_ip(const struct walk *walk)
{
    return walk->registers.value[walk->arch->ip];
}

static inline uint64_t walk_sp(const struct walk *walk)
{
    return walk->registers.value[walk->arch->sp];
}

static inline uint64_t walk_fp(const struct walk *walk)
{
    return walk->registers.value[walk->arch->fp];
}

/* The code of the process at an address; empty if it is not that of a file. */
struct reader walk_code_at(const struct walk *walk, uint64_t address);

/* By the rule's fields, whatever its kind. */
enum problem walk_step_simple(struct walk *walk, struct rule rule);

/* By running the frame's unwind tables. */
enum problem walk_step_general(struct walk *walk, struct frame *frame);

/* For interrupted code whose instructions are not at hand. Before a function has set up its frame and after
 * it has left it, the frame pointer is its caller's, and following it would leave the caller out. This tells
 * whether one of the top words of the stack could be the return address that shows that. */
bool walk_may_lack_frame(const struct walk *walk, size_t words);

/* By a rule that counts from the frame pointer, if that holds a likely address and leads to code. */
enum problem walk_step_frame_pointer(struct walk *walk, struct rule rule);
