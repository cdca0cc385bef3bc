#include "client/heap/cpu.h"

#include "arm64/instruction.h"
#include "arm64/machine_code.h"
#include "arm64/stack_effect.h"
#include "client/heap/peek.h"

#define WORD ((int32_t)sizeof(uint64_t))

/* What follows the call in runtime.asmcgocall. */
#define KEEP_RESULT 0xaa0003e9    /* mov x9, x0 */
#define LOAD_GOROUTINE 0xf94003fc /* ldr x28, [sp] */
#define LOAD_OLD_SP 0xf94007e2    /* ldr x2, [sp, 8] */
#define RESTORE_SP 0x9100005f     /* mov sp, x2 */
#define ASMCGOCALL_FRAME 16

/* What runtime.goexit begins with. */
#define GO_NOP 0xaa0003e0 /* mov x0, x0 */

bool cpu_follows_call(uint64_t address)
{
    return arm64_follows_call(peek_around(address, 0));
}

/* A goroutine's first function returns into runtime.goexit, between a nop and a call. */
static bool is_goroutine_entry(struct reader code)
{
    return arm64_word_at(code, -1) == GO_NOP && arm64_instruction_at(code, 0).operation == ARM64_CALL;
}

bool cpu_is_return_address(uint64_t address)
{
    struct reader code = peek_around(address, 0);

    return arm64_follows_call(code) || arm64_is_signal_return(code) || is_goroutine_entry(code);
}

bool cpu_is_fiber_entry(uint64_t return_address)
{
    return arm64_is_fiber_entry(peek_around(return_address, 0));
}

bool cpu_place_return(struct walk_rule *rule, int32_t offset, uint64_t start)
{
    const uint64_t size = rule->address - start;

    if (offset >= 0 || offset < WORD - UINT16_MAX || (rule->bp_depth != 0 && rule->bp_depth != WORD - offset))
        return false;
    rule->keeps_bp = rule->bp_depth == 0;
    rule->sets_bp = !rule->keeps_bp && arm64_sets_frame_pointer(reader_of(pointer_to(start), size), size);
    rule->bp_depth = (uint16_t)(WORD - offset);
    return true;
}

bool cpu_step_over_bare_signal(struct registers *registers, const struct cfi_memory *memory)
{
    const uint64_t saved = registers->value[ARM64_SP] + ARM64_SIGNAL_REGISTERS;

    if (!arm64_is_signal_return(peek_around(registers->value[ARM64_IP], 0)))
        return false;
    for (uint64_t number = 0; number <= ARM64_IP; number++)
        if (!memory->read_word(memory->context, saved + sizeof(uint64_t) * number, &registers->value[number]))
            return false;
    return true;
}

/* After the call, runtime.asmcgocall finds its way back from two words of its frame: the goroutine, and how
 * much of its stack was in use. If it was on the thread's stack already, the second has the old stack
 * pointer.
 */
bool cpu_step_from_go(struct walk_start *frame, const struct walk_rule *rule, const struct cfi_memory *memory)
{
    uint64_t sp, goroutine, top;

    if (!memory->read_word(memory->context, frame->sp + WORD, &sp))
        return false;
    if (rule->bp_depth != NO_GOROUTINE) {
        if (!memory->read_word(memory->context, frame->sp, &goroutine) ||
            !memory->read_word(memory->context, goroutine + GOROUTINE_STACK_TOP, &top))
            return false;
        sp = top - sp;
    }
    frame->sp = sp + ASMCGOCALL_FRAME;
    return memory->read_word(memory->context, sp - WORD, &frame->bp) &&
           memory->read_word(memory->context, sp, &frame->ip) && cpu_follows_call(frame->ip);
}

static bool comes_next(struct reader code, uint32_t first, uint32_t second)
{
    return arm64_word_at(code, 0) == first && arm64_word_at(code, 1) == second;
}

static struct walk_rule infer_rule(struct reader code, uint64_t address)
{
    struct walk_rule rule = CPU_FRAME_POINTER_RULE;
    struct rule inferred;

    rule.address = address;
    if (!arm64_infer_rule(code, false, &inferred))
        return rule;
    if (inferred.kind == RULE_ENTRY)
        return (struct walk_rule){address, .kind = STEP_ENTRY};

    const bool has_record = arm64_rule_has_record(inferred);
    const uint32_t depth = (inferred.return_depth + 1U) * WORD;
    if (inferred.from_fp || depth > UINT16_MAX || (!has_record && inferred.saved[ARM64_SAVED_FP]))
        return rule;
    return (struct walk_rule){address,       inferred.cfa_offset,     (uint16_t)depth,
                              STEP_INFERRED, .keeps_bp = !has_record, .sets_bp = has_record};
}

struct walk_rule cpu_rule_without_tables(uint64_t return_address, bool is_loaded)
{
    struct reader code = peek_around(return_address, is_loaded ? FUNCTION_PAGES : 0);

    /* A signal interrupted it, and the return address may be in a register. */
    if (return_address % ARM64_INSTRUCTION_SIZE != 0)
        return (struct walk_rule){return_address, .kind = STEP_UNKNOWN};
    if (arm64_is_signal_return(code))
        return (struct walk_rule){return_address, .kind = STEP_SIGNAL};

    /* Generated code may be replaced, so its rules must not depend on it. */
    if (!is_loaded)
        code = (struct reader){0};
    if (is_goroutine_entry(code))
        return (struct walk_rule){return_address, .kind = STEP_ENTRY};
    if (comes_next(code, KEEP_RESULT, LOAD_GOROUTINE))
        return (struct walk_rule){return_address, .kind = STEP_FROM_GO};
    if (comes_next(code, LOAD_OLD_SP, RESTORE_SP))
        return (struct walk_rule){return_address, .bp_depth = NO_GOROUTINE, .kind = STEP_FROM_GO};
    return infer_rule(code, return_address);
}
