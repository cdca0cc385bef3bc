#include "client/heap/walk.h"

#include <pthread.h>

#include "base/hash.h"
#include "cfi/cfi_step.h"
#include "client/heap/glibc.h"
#include "client/heap/peek.h"

#define LARGEST_FRAME (8 * MIB)

/* A thread's first frame is no further than this below its descriptor, with its TLS in between. */
#define NEAR_TOP (256 * KIB)

struct range {
    uint64_t start, size;
};

/* The part of this thread's stack that earlier walks went through, and so is known to be readable. */
static __thread struct range own_stack;

/* Rules can be wrong, and BP can be any number, so nothing is read that is not known to be there. */
static inline bool read_word(struct range *known, uint64_t address, uint64_t *ret)
{
    if (address % 8 != 0)
        return false;
    if (address - known->start >= known->size) {
        if (address - own_stack.start < own_stack.size)
            *known = own_stack;
        else if (peek_is_readable(address))
            *known = (struct range){address & ~(CPU_PAGE - 1), CPU_PAGE};
        else
            return false;
    }
    *ret = *(const uint64_t *)pointer_to(address);
    return true;
}

static bool step_over_signal(struct walk_start *frame, struct range *known)
{
    uint64_t saved = frame->sp;
    bool read = read_word(known, saved + CPU_SIGNAL_IP, &frame->ip) &&
                read_word(known, saved + CPU_SIGNAL_SP, &frame->sp) &&
                read_word(known, saved + CPU_SIGNAL_FP, &frame->bp);

    frame->ip++; /* as if it were a return address */
    return read;
}

static bool read_known(const void *known, uint64_t address, uint64_t *ret)
{
    return read_word((struct range *)known, address, ret);
}

/* Adds 1 to the address of an interrupted frame, as step_over_signal() does. */
static bool step_all_registers(struct walker *walker, struct range *known)
{
    struct cfi_frame frame = {walker->registers, CPU_IP, CPU_SP, {read_known, known}};
    struct cfi_entry entry;
    struct cfi_row row;

    if (cpu_step_over_bare_signal(&frame.registers, &frame.memory))
        entry.signal_frame = true;
    else if (!walk_rule_find_row(frame.registers.value[CPU_IP] - 1, &entry, &row) ||
             cfi_step(&entry, &row, &frame) < 0)
        return false;
    walker->registers = frame.registers;
    walker->registers.value[CPU_IP] =
        cpu_unsigned_address(frame.registers.value[CPU_IP]) + entry.signal_frame;
    return true;
}

/* The walk has followed only three registers. To learn the others, this unwinds by the tables from right
 * here, or from where it last stopped, until it has caught up. */
static __attribute__((noinline)) bool step_general(struct walker *walker, struct walk_start *frame,
                                                   struct range *known)
{
    const uint64_t *value = walker->registers.value;

    if (value[CPU_IP] == 0)
        cpu_read_registers(&walker->registers);
    for (size_t steps = 0; value[CPU_SP] != frame->sp || value[CPU_IP] != frame->ip; steps++)
        if (steps == 2 * HEAP_MAX_DEPTH || !step_all_registers(walker, known))
            return false;
    if (!step_all_registers(walker, known))
        return false;
    *frame = (struct walk_start){value[CPU_IP], value[CPU_SP], value[CPU_FP]};
    return true;
}

static inline bool saves_bp(const struct walk_rule *rule)
{
    return rule->bp_depth != 0 && !rule->keeps_bp;
}

/* Only the tables are believed if they lead to another stack. */
static inline bool step_by_offset(struct walk_start *frame, const struct walk_rule *rule, struct range *known)
{
    bool from_sp = rule->kind == STEP_FROM_SP || rule->kind == STEP_INFERRED;
    uint64_t cfa = (from_sp ? frame->sp : frame->bp) + (uint64_t)(int64_t)rule->frame_size;

    if (rule->kind == STEP_REALIGNED &&
        !(read_word(known, cfa, &cfa) && read_word(known, frame->bp, &frame->bp)))
        return false;
    if (cfa - frame->sp - 1 >= LARGEST_FRAME && (rule->kind != STEP_FROM_BP || cfa == frame->sp))
        return false;
    frame->sp = cfa;
    if (!read_word(known, cfa - cpu_return_depth(rule), &frame->ip))
        return false;
    frame->ip = cpu_unsigned_address(frame->ip);
    return !saves_bp(rule) || read_word(known, cfa - rule->bp_depth, &frame->bp);
}

/* Returns the rule that it went by, or NULL. */
static const struct walk_rule *step_rarely(struct walker *walker, struct walk_start *frame,
                                           const struct walk_rule *rule, struct range *known)
{
    static const struct walk_rule by_frame_pointer = CPU_FRAME_POINTER_RULE;
    struct walk_start caller = *frame;

    switch (rule->kind) {
    case STEP_INFERRED:
        if (!walker->needs_bp && step_by_offset(&caller, rule, known) &&
            caller.sp % CPU_STACK_ALIGNMENT == 0 && cpu_is_return_address(caller.ip)) {
            *frame = caller;
            return rule;
        }
        return step_by_offset(frame, &by_frame_pointer, known) ? &by_frame_pointer : NULL;
    case STEP_REALIGNED:
        return step_by_offset(frame, rule, known) ? rule : NULL;
    case STEP_GENERAL:
        return step_general(walker, frame, known) ? rule : NULL;
    case STEP_SIGNAL:
        return step_over_signal(frame, known) ? rule : NULL;
    case STEP_FROM_GO:
        walker->needs_bp = CPU_GO_NEEDS_BP;
        return cpu_step_from_go(frame, rule, &(struct cfi_memory){read_known, known}) ? rule : NULL;
    default:
        return NULL;
    }
}

/* Only the thread's own stack is sure to stay: a coroutine's can be unmapped at any time. */
static void remember_stack(uint64_t bottom, uint64_t entry)
{
    bool is_own =
        (uintptr_t)pthread_self() - entry < NEAR_TOP || (uintptr_t)__libc_stack_end - entry < CPU_PAGE;

    if (is_own && entry - bottom > own_stack.size)
        own_stack = (struct range){bottom, entry - bottom};
}

static struct trail *trail_for(struct walker *walker, struct walk_start start)
{
    return &walker->trails[walker->keeps_trails ? hash_u64(start.ip ^ start.sp << 20) % WALK_TRAILS : 0];
}

/* After a step to frame. bp_home is where BP was last read from, and bp what it was before the step. */
static inline void mark_step(struct trail *trail, const struct walk_rule *rule,
                             const struct walk_start *frame, uint64_t bp, uint64_t *bp_home)
{
    const uint64_t home = frame->sp - cpu_return_depth(rule);

    trail->is_spoilt |= rule->kind > STEP_INFERRED;
    if (trail->is_spoilt)
        return;
    if (rule->kind == STEP_FROM_BP || rule->kind == STEP_FRAME_POINTER)
        trail_add(trail, *bp_home, bp);
    trail_add(trail, home, *(const uint64_t *)pointer_to(home));
    if (saves_bp(rule))
        *bp_home = frame->sp - rule->bp_depth;
}

bool walker_recall(struct walker *walker, struct walk_start start, uint64_t *hash)
{
    const struct trail *trail = trail_for(walker, start);
    uint64_t offset = start.sp - own_stack.start;

    *hash = trail->hash;
    return offset < own_stack.size && trail_matches(trail, start, own_stack.size - offset);
}

void walker_walk(struct walker *walker, struct walk_start start, void (*met)(void *object))
{
    struct walk_start frame = start;
    struct range known = own_stack;
    struct trail *trail = trail_for(walker, start);
    uint64_t hash = 0, bottom = start.sp, bp_home = 0;
    size_t depth = 0;
    bool was_guessed = false;

    trail_begin(trail, start);
    walker->cut = true;
    walker->needs_bp = false;
    walker->registers.value[CPU_IP] = 0;
    while (depth < HEAP_MAX_DEPTH && frame.ip >= CPU_PAGE) {
        struct walk_rule *rule = &walker->rules[(frame.ip ^ frame.ip >> 13) % WALK_CACHED_RULES];

        if (rule->address != frame.ip)
            *rule = walk_rule_find(frame.ip, met);

        /* The daemon names the byte before each address, which for these two would be another function's. */
        walker->addresses[depth++] =
            frame.ip + (rule->kind == STEP_SIGNAL || rule->kind == STEP_CONTEXT_ENTRY);
        hash = hash_u64(hash + frame.ip);
        if (rule->kind == STEP_ENTRY || rule->kind == STEP_CONTEXT_ENTRY) {
            walker->cut = false;
            trail_complete(trail, frame.sp, hash);
            if (rule->kind == STEP_ENTRY)
                remember_stack(bottom, frame.sp);
            break;
        }

        if (was_guessed && !cpu_settle_sp(&frame, rule))
            break;

        const struct walk_start callee = frame;
        const struct walk_rule *taken = rule->kind > STEP_FRAME_POINTER
                                            ? step_rarely(walker, &frame, rule, &known)
                                        : step_by_offset(&frame, rule, &known) ? rule
                                                                               : NULL;
        if (!taken)
            break;
        was_guessed = taken->kind == STEP_FRAME_POINTER;
        mark_step(trail, taken, &frame, callee.bp, &bp_home);
        trail->is_spoilt |= taken != rule;
        if (rule->kind == STEP_SIGNAL || frame.sp - callee.sp >= LARGEST_FRAME)
            bottom = frame.sp; /* the frames so far may have had a stack of their own */

        /* Many libraries give a fiber's first function a return address of 0. */
        if (frame.ip == 0 && taken->kind <= STEP_FROM_BP && frame.sp % CPU_STACK_ALIGNMENT == 0)
            walker->cut = false;
    }
    walker->depth = depth;
    walker->hash = hash;
}

void walker_forget(struct walker *walker)
{
    memset(walker->rules, 0, sizeof(walker->rules));
    for (size_t i = 0; i < (walker->keeps_trails ? WALK_TRAILS : 1); i++)
        walker->trails[i].size = 0;
}
