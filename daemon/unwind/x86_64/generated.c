#include "unwind/x86_64/generated.h"

#include "unwind/x86_64/steps.h"
#include "x86_64/registers.h"

/* HotSpot makes room for a frame of up to this size before it saves BP. */
#define HOTSPOT_SMALL_FRAME 512

/* HotSpot's interpreter and its entry from C set BP whatever the flags. Their frames are no smaller. */
#define HOTSPOT_INTERPRETED_FRAME 64

#define STACK_ALIGNMENT 16

static bool is_generated(const struct walk *walk, uint64_t address)
{
    const struct mapping *mapping = address_space_find(walk->space, address - 1);

    return mapping && mapping->binary->generated;
}

static bool is_in_frame(const struct walk *walk, uint64_t address)
{
    return address >= walk_sp(walk) && address < walk_fp(walk);
}

/* The interpreter takes the return address off the stack while it builds a frame, with the caller's stack
 * pointer in R13; and when it leaves one, with that in BX and the address in R13. */
static bool is_between_interpreted_frames(const struct walk *walk)
{
    const uint64_t *value = walk->registers.value;

    return is_in_frame(walk, value[X86_64_R13]) ||
           (is_in_frame(walk, value[X86_64_BX]) && is_generated(walk, value[X86_64_R13]));
}

/* Such a prologue lowers SP, saves BP at the frame's top, copies SP to BP, and raises BP to that place. */
static bool may_be_in_small_prologue(const struct walk *walk)
{
    const uint64_t sp = walk_sp(walk);
    uint64_t word;

    if (sp % STACK_ALIGNMENT != 0)
        return false;
    for (uint64_t slot = sp + 8; slot < sp + HOTSPOT_SMALL_FRAME && is_in_frame(walk, slot);
         slot += STACK_ALIGNMENT)
        if (stack_read(walk->copy, slot, &word) && is_generated(walk, word))
            return true;
    return walk_fp(walk) == sp;
}

bool generated_may_lack_frame(const struct walk *walk, const struct binary *code, bool is_at_no_edge)
{
    /* There, a return address on top of the stack is an old one in an unused slot. */
    if (is_at_no_edge && code->generator == GENERATOR_V8)
        return false;

    /* Most prologues push BP and then set it. */
    if (walk_may_lack_frame(walk, is_at_no_edge ? 1 : 2))
        return true;
    return code->generator == GENERATOR_HOTSPOT &&
           (is_between_interpreted_frames(walk) ||
            (!(is_at_no_edge && code->was_seen_linking) && may_be_in_small_prologue(walk)));
}

/* HotSpot's compiled code saves BP below its return address even if it does not set it. */
static bool holds_return_address(const struct walk *walk, uint64_t end, enum generator generator)
{
    uint64_t word, below = 0;

    for (uint64_t slot = walk_sp(walk); slot < end && stack_read(walk->copy, slot, &word); slot += 8) {
        if (generator == GENERATOR_HOTSPOT ? below == walk_fp(walk) && is_generated(walk, word)
                                           : x86_64_is_return_address(walk, word))
            return true;
        below = word;
    }
    return false;
}

/* A small frame that holds no return address has set BP. A generator makes exceptions only for stubs and
 * functions that call nothing. So if a frame between two generated ones has set BP, all such frames of that
 * code do. */
static bool shows_linking(const struct walk *walk, const struct walk *caller, const struct binary *code)
{
    return walk->callee == code && is_generated(walk, walk_ip(caller)) &&
           walk_fp(walk) - walk_sp(walk) < HOTSPOT_INTERPRETED_FRAME && walk_fp(caller) > walk_fp(walk);
}

bool generated_step_may_skip(const struct walk *walk, const struct walk *caller, struct binary *code)
{
    if (!caller) {
        code->was_seen_linking = false;
        return false;
    }
    if (generator_links_callers(code->generator) || code->was_seen_linking)
        return false;
    if (holds_return_address(walk, walk_sp(caller) - 16, code->generator))
        return true;
    code->was_seen_linking = shows_linking(walk, caller, code);
    return false;
}
