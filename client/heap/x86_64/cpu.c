#include "client/heap/cpu.h"

#include "client/heap/peek.h"
#include "x86_64/instruction.h"
#include "x86_64/stack_effect.h"

#define MOVE 0x8b
#define SUBTRACT 0x2b
#define ENCODED_SI 6
#define ENCODED_DI 7

bool cpu_follows_call(uint64_t address)
{
    int32_t distance;

    return machine_code_follows_call(peek_around(address, 0), &distance);
}

bool cpu_is_return_address(uint64_t address)
{
    return cpu_follows_call(address) ||
           machine_code_rule(peek_around(address, 0), true).kind == RULE_SIGNAL_RETURN;
}

bool cpu_is_fiber_entry(uint64_t return_address)
{
    return stack_effect_is_entry(peek_around(return_address, 0));
}

bool cpu_place_return(struct walk_rule *rule, int32_t offset, uint64_t start)
{
    (void)start;
    return offset == -(int32_t)cpu_return_depth(rule);
}

/* glibc's has tables. */
bool cpu_step_over_bare_signal(struct registers *registers, const struct cfi_memory *memory)
{
    (void)registers;
    (void)memory;
    return false;
}

static bool comes_next(struct reader code, const char *bytes)
{
    const void *found = reader_bytes(&code, strlen(bytes));

    return found && memcmp(found, bytes, strlen(bytes)) == 0;
}

/* Steps over an operation on a register and the word at base + *offset, if that comes next. */
static bool accept_load(struct reader *code, uint16_t opcode, uint8_t target, uint8_t base, uint8_t *offset)
{
    struct reader ahead = *code;
    struct instruction instruction;

    if (!instruction_decode(&ahead, &instruction) || instruction.opcode != opcode || !instruction.wide ||
        instruction.reg != target || instruction.base != base ||
        (uint64_t)instruction.displacement > INT8_MAX)
        return false;
    *offset = (uint8_t)instruction.displacement;
    *code = ahead;
    return true;
}

/* After the call, runtime.asmcgocall finds its way back from two words of its frame: the goroutine, and how
 * much of its stack was in use. If it was on the thread's stack already, one word has the old stack pointer.
 */
static bool find_go_rule(struct reader code, struct walk_rule *rule)
{
    uint8_t goroutine = 0, top = 0, word = 0;

    if (accept_load(&code, MOVE, ENCODED_DI, ENCODED_SP, &goroutine)) {
        if (!accept_load(&code, MOVE, ENCODED_SI, ENCODED_DI, &top) || top != GOROUTINE_STACK_TOP ||
            !accept_load(&code, SUBTRACT, ENCODED_SI, ENCODED_SP, &word))
            return false;
        *rule = (struct walk_rule){rule->address, word, goroutine, .kind = STEP_FROM_GO};
    } else if (accept_load(&code, MOVE, ENCODED_SI, ENCODED_SP, &word) &&
               comes_next(code, "\x48\x89\xf4\x89\x44\x24")) { /* mov %rsi,%rsp; and the result is stored */
        *rule = (struct walk_rule){rule->address, word, NO_GOROUTINE, .kind = STEP_FROM_GO};
    }
    return rule->kind == STEP_FROM_GO;
}

bool cpu_step_from_go(struct walk_start *frame, const struct walk_rule *rule, const struct cfi_memory *memory)
{
    uint64_t sp, goroutine, top;

    if (!memory->read_word(memory->context, frame->sp + (uint64_t)rule->frame_size, &sp))
        return false;
    if (rule->bp_depth != NO_GOROUTINE) {
        if (!memory->read_word(memory->context, frame->sp + rule->bp_depth, &goroutine) ||
            !memory->read_word(memory->context, goroutine + GOROUTINE_STACK_TOP, &top))
            return false;
        sp = top - sp;
    }
    if (sp == frame->bp) { /* from Go 1.21 on it has a frame */
        if (!memory->read_word(memory->context, sp, &frame->bp))
            return false;
        sp += 8;
    }
    frame->sp = sp + 8;
    return memory->read_word(memory->context, sp, &frame->ip) && cpu_follows_call(frame->ip);
}

/* A goroutine's first function returns into runtime.goexit, between a nop and a call followed by another. */
static bool is_goroutine_entry(struct reader code)
{
    int32_t distance;

    if (machine_code_follows_call(code, &distance))
        return false;
    reader_seek(&code, code.position - 1);
    return comes_next(code, "\x90\xe8") && reader_bytes(&code, 6) && comes_next(code, "\x90");
}

struct walk_rule cpu_rule_without_tables(uint64_t return_address, bool is_loaded)
{
    struct reader code = peek_around(return_address, is_loaded ? FUNCTION_PAGES : 0);
    struct walk_rule rule = CPU_FRAME_POINTER_RULE;
    struct rule inferred;

    rule.address = return_address;

    /* Generated code may be replaced, so its rules must not depend on it. Python's stubs, which only align
     * the stack, are the exception. */
    if (!is_loaded)
        return comes_next(code, "\x48\x83\xc4\x08\xc3")
                   ? (struct walk_rule){return_address, 16, 0, .kind = STEP_INFERRED}
                   : rule;
    if (is_goroutine_entry(code))
        return (struct walk_rule){return_address, .kind = STEP_ENTRY};
    if (find_go_rule(code, &rule) || !stack_effect_rule(code, false, &inferred))
        return rule;
    return (struct walk_rule){return_address, inferred.cfa_offset, (uint16_t)(8 * inferred.saved[SAVED_BP]),
                              .kind = inferred.kind == RULE_ENTRY ? STEP_ENTRY : STEP_INFERRED};
}
