#include "client/heap/walk.h"

#include <dwarf.h>
#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/hash.h"
#include "cfi/cfi_row.h"
#include "client/heap/glibc.h"

#define LARGEST_FRAME (8 * MIB)

/* A thread's first frame is no further than this below its descriptor, with its TLS in between. */
#define NEAR_TOP (256 * KIB)

enum {
    STEP_FROM_SP,
    STEP_FROM_BP,
    STEP_REALIGNED, /* the CFA is saved at BP + frame_size, and the caller's BP at BP */
    STEP_SIGNAL,
    STEP_ENTRY,
    STEP_CONTEXT_ENTRY, /* makecontext() has a coroutine return to the start of a function */
    STEP_UNKNOWN,
};

struct range {
    uint64_t start, size;
};

/* The part of this thread's stack that earlier walks went through, and so is known to be readable. */
static __thread struct range own_stack;

static void *pointer_to(uint64_t address)
{
    return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

/* The tables of loaded code are trusted not to lead outside it, as they are when an exception is thrown. */
static struct section_bytes loaded_section(uint64_t address)
{
    return (struct section_bytes){reader_of(pointer_to(address), 2 * GIB), address};
}

/* GCC's way with frames that need more alignment than the stack has. */
static bool is_realigned(const struct cfi_rule *cfa, int32_t *offset)
{
    struct reader code = reader_of(cfa->expression, cfa->expression_size);

    if (cfa->kind != CFI_IS_EXPRESSION || reader_u8(&code) != DW_OP_breg0 + CPU_FP)
        return false;
    *offset = (int32_t)reader_signed_varint(&code);
    return reader_u8(&code) == DW_OP_deref && reader_left(&code) == 0;
}

static struct walk_rule rule_of_row(uint64_t address, const struct cfi_entry *entry,
                                    const struct cfi_row *row)
{
    const struct cfi_rule *ip = &row->registers[entry->return_register], *bp = &row->registers[CPU_FP];
    struct walk_rule rule = {address, row->cfa.offset, 0, STEP_UNKNOWN};

    if (bp->kind == CFI_AT_OFFSET && bp->offset < 0 && bp->offset >= -UINT16_MAX)
        rule.bp_depth = (uint16_t)-bp->offset;

    if (ip->kind == CFI_UNDEFINED)
        rule.kind = STEP_ENTRY;
    else if (ip->kind != CFI_AT_OFFSET || ip->offset != -CPU_RETURN_DEPTH)
        rule.kind = STEP_UNKNOWN;
    else if (is_realigned(&row->cfa, &rule.frame_size))
        rule.kind = STEP_REALIGNED;
    else if (row->cfa.kind == CFI_IN_REGISTER && row->cfa.register_number == CPU_SP)
        rule.kind = STEP_FROM_SP;
    else if (row->cfa.kind == CFI_IN_REGISTER && row->cfa.register_number == CPU_FP)
        rule.kind = STEP_FROM_BP;
    return rule;
}

static struct walk_rule find_rule(uint64_t address, void (*met)(void *object))
{
    const struct walk_rule by_frame_pointer = {address, 16, 16, STEP_FROM_BP};
    struct dl_find_object object;
    struct cfi_entry entry;
    struct cfi_row row;
    bool is_loaded = _dl_find_object(pointer_to(address - 1), &object) == 0;

    met(is_loaded ? object.dlfo_link_map : NULL);
    if (!is_loaded || !object.dlfo_eh_frame)
        return by_frame_pointer;

    struct section_bytes header = loaded_section((uintptr_t)object.dlfo_eh_frame);
    uint64_t frames = cfi_header_frames_address(header);
    if (frames == 0)
        return by_frame_pointer;
    if (cfi_header_find(loaded_section(frames), header, address - 1, &entry) < 0)
        return cfi_header_find(loaded_section(frames), header, address, &entry) == 0
                   ? (struct walk_rule){address, .kind = STEP_CONTEXT_ENTRY}
                   : by_frame_pointer;
    if (entry.signal_frame)
        return (struct walk_rule){address, .kind = STEP_SIGNAL};
    if (!cfi_row_at(&entry, address - 1, &row))
        return (struct walk_rule){address, .kind = STEP_UNKNOWN};
    return rule_of_row(address, &entry, &row);
}

/* The kernel reads the set of signals before it looks at the request, which here is none that it knows. */
static bool is_readable(uint64_t address)
{
    return address >= CPU_PAGE && syscall(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) < 0 &&
           errno == EINVAL;
}

/* Rules can be wrong, and BP can be any number, so nothing is read that is not known to be there. */
static inline bool read_word(struct range *known, uint64_t address, uint64_t *ret)
{
    if (address % 8 != 0)
        return false;
    if (address - known->start >= known->size) {
        if (address - own_stack.start < own_stack.size)
            *known = own_stack;
        else if (is_readable(address))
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

static inline bool step(struct walk_start *frame, const struct walk_rule *rule, struct range *known)
{
    uint64_t cfa = (rule->kind == STEP_FROM_SP ? frame->sp : frame->bp) + (uint64_t)(int64_t)rule->frame_size;

    if (rule->kind == STEP_REALIGNED &&
        !(read_word(known, cfa, &cfa) && read_word(known, frame->bp, &frame->bp)))
        return false;
    if (rule->kind > STEP_REALIGNED || cfa - frame->sp - 1 >= LARGEST_FRAME)
        return false;
    frame->sp = cfa;
    return read_word(known, cfa - CPU_RETURN_DEPTH, &frame->ip) &&
           (rule->bp_depth == 0 || read_word(known, cfa - rule->bp_depth, &frame->bp));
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
    trail->is_spoilt |= rule->kind > STEP_FROM_BP;
    if (rule->kind == STEP_FROM_BP)
        trail_add(trail, *bp_home, bp);
    trail_add(trail, frame->sp - CPU_RETURN_DEPTH, frame->ip);
    if (rule->bp_depth != 0)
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

    trail_begin(trail, start);
    walker->cut = true;
    while (depth < HEAP_MAX_DEPTH && frame.ip >= CPU_PAGE) {
        struct walk_rule *rule = &walker->rules[(frame.ip ^ frame.ip >> 13) % WALK_CACHED_RULES];

        if (rule->address != frame.ip)
            *rule = find_rule(frame.ip, met);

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

        uint64_t bp = frame.bp;
        if (!(rule->kind == STEP_SIGNAL ? step_over_signal(&frame, &known) : step(&frame, rule, &known)))
            break;
        mark_step(trail, rule, &frame, bp, &bp_home);
        if (rule->kind == STEP_SIGNAL)
            bottom = frame.sp; /* the handler may have had a stack of its own */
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
