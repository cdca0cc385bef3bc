#include "x86_64/stack_effect.h"

#include "x86_64/instruction.h"

#define MAX_INSTRUCTIONS 1024
#define MAX_BRANCHES 64
#define MAX_PROLOGUE_DISTANCE 256
#define MAX_TRAP_DISTANCE 8 /* instructions */
#define LARGEST_FRAME (8 << 20)

#define LANDING_PAD "\xf3\x0f\x1e\xfa" /* endbr64 */
#define LANDING_PAD_SIZE 4

/* The registers of struct rule's saved, as instructions number them. */
static const uint8_t preserved[] = {3, ENCODED_BP, 12, 13, 14, 15};

/* One way through the code. Places on the stack count from the stack pointer at its beginning. It is small
 * because the heap library explores on the stack of a program. */
struct path {
    uint32_t position;
    int32_t sp;
    int32_t saved[ARRAY_SIZE(preserved)];
    uint8_t has_saved; /* a bit each */
    uint8_t overwrote; /* likewise: it was pushed on the way, so what is popped is no news */
    uint16_t call_sps; /* a bit for each remainder by 16 that the stack pointer had at a call */
};

struct exploration {
    struct path waiting[MAX_BRANCHES];
    size_t waiting_count;
    uint32_t targets[MAX_BRANCHES];
    size_t target_count;
};

static bool is_push(const struct instruction *instruction)
{
    return instruction->opcode >> 3 == 0x50 >> 3;
}

static bool is_call(const struct instruction *instruction)
{
    return instruction->opcode == 0xe8 || (instruction->opcode == 0xff && (instruction->reg & 7) == 2);
}

static bool is_return(const struct instruction *instruction)
{
    return instruction->opcode == 0xc3 || instruction->opcode == 0xc2;
}

static bool is_jump(const struct instruction *instruction)
{
    return instruction->opcode == 0xe9 || instruction->opcode == 0xeb;
}

static bool is_branch(const struct instruction *instruction)
{
    return instruction->opcode >> 4 == 0x7 || instruction->opcode >> 4 == 0x18;
}

static bool is_indirect_jump(const struct instruction *instruction)
{
    return instruction->opcode == 0xff && (instruction->reg & 7) == 4;
}

static void note_saved(struct path *path, uint8_t number)
{
    for (size_t i = 0; i < ARRAY_SIZE(preserved); i++)
        if (preserved[i] == number && !((path->has_saved | path->overwrote) >> i & 1)) {
            path->saved[i] = path->sp;
            path->has_saved |= 1U << i;
        }
}

/* Of the ordinary operations on two operands, which store into one of them. */
static bool writes(const struct instruction *instruction, uint8_t number)
{
    uint16_t opcode = instruction->opcode;

    if (opcode == 0x81 || opcode == 0x83)
        return instruction->direct == number && (instruction->reg & 7) != 7;
    if (opcode < 0x38 || opcode == 0x89 || opcode == 0x8b)
        return opcode & 1 && (opcode & 2 ? instruction->reg : instruction->direct) == number;
    return opcode == 0xc9 || (opcode == 0x8d && instruction->reg == number) ||
           (opcode == 0x87 && (instruction->reg == number || instruction->direct == number));
}

/* False if the stack pointer changes by an unknown amount. */
static bool apply(struct path *path, const struct instruction *instruction)
{
    uint16_t opcode = instruction->opcode;
    unsigned operation = instruction->reg & 7;

    if (is_push(instruction) || opcode == 0x68 || opcode == 0x6a || (opcode == 0xff && operation == 6)) {
        path->sp -= 8;
    } else if (opcode >> 3 == 0x58 >> 3) {
        note_saved(path, instruction->embedded);
        path->sp += 8;
    } else if (is_call(instruction)) {
        path->call_sps |= 1U << (path->sp & 15);
    } else if (writes(instruction, ENCODED_SP)) {
        int64_t sp = path->sp;

        if (opcode == 0x8d && instruction->base == ENCODED_SP)
            sp += instruction->displacement;
        else if ((opcode == 0x81 || opcode == 0x83) && (operation == 0 || operation == 5))
            sp += operation == 0 ? instruction->immediate : -instruction->immediate;
        else
            return false;
        if (sp < -LARGEST_FRAME || sp > LARGEST_FRAME)
            return false;
        path->sp = (int32_t)sp;
    }
    return true;
}

/* Calls are made with the stack aligned. A path on which they are not has run past a call that never
 * returns, into the next function. */
static bool make_rule(const struct path *path, int64_t cfa, int64_t sp, struct rule *ret)
{
    if (cfa - sp < 8 || cfa - sp > LARGEST_FRAME || path->call_sps & ~(1U << (cfa & 15)))
        return false;
    *ret = rule_frameless((int32_t)(cfa - sp - 8));
    ret->kind = RULE_INFERRED;
    for (size_t i = 0; i < ARRAY_SIZE(preserved); i++)
        if (path->has_saved >> i & 1 && path->saved[i] >= sp &&
            cfa - path->saved[i] <= 8 * (int64_t)UINT8_MAX)
            ret->saved[i] = (uint8_t)((cfa - path->saved[i]) / 8);
    return true;
}

static void branch(struct exploration *exploration, struct path path, int64_t distance)
{
    path.position += (uint32_t)distance;
    for (size_t i = 0; i < exploration->target_count; i++)
        if (exploration->targets[i] == path.position)
            return;
    if (exploration->target_count < MAX_BRANCHES) {
        exploration->targets[exploration->target_count++] = path.position;
        exploration->waiting[exploration->waiting_count++] = path;
    }
}

static bool step(struct reader code, struct path *path, struct instruction *ret)
{
    reader_seek(&code, path->position);
    if (!instruction_decode(&code, ret))
        return false;
    path->position = (uint32_t)code.position;
    return apply(path, ret);
}

static bool follow_to_return(struct reader code, bool interrupted, bool must_align, struct rule *ret)
{
    struct exploration exploration = {.waiting_count = 1};
    int budget = MAX_INSTRUCTIONS;

    exploration.waiting[0] = (struct path){(uint32_t)code.position, .call_sps = !interrupted};
    while (exploration.waiting_count > 0) {
        struct path path = exploration.waiting[--exploration.waiting_count];
        struct instruction instruction;

        while (budget-- > 0 && step(code, &path, &instruction) && !is_indirect_jump(&instruction)) {
            for (size_t i = 0; i < ARRAY_SIZE(preserved); i++)
                path.overwrote |= (is_push(&instruction) && preserved[i] == instruction.embedded) << i;
            if (!must_align)
                path.call_sps = 0;
            if (is_return(&instruction) && make_rule(&path, path.sp + 8, 0, ret))
                return true;
            if (is_branch(&instruction) || is_jump(&instruction))
                branch(&exploration, path, instruction.immediate);
            if (is_return(&instruction) || is_jump(&instruction))
                break;
        }
    }
    return false;
}

/* Takes start to be a function's, whose code leads straight to the position. */
static bool follow_from_start(struct reader code, size_t start, struct rule *ret)
{
    struct path path = {.position = (uint32_t)start};
    struct instruction instruction = {0};

    while (path.position < code.position) {
        if (!step(code, &path, &instruction) || path.sp >= 0 || is_return(&instruction) ||
            is_jump(&instruction) || is_indirect_jump(&instruction))
            return false;
        if (is_push(&instruction))
            note_saved(&path, instruction.embedded);
    }
    return path.position == code.position && is_call(&instruction) && make_rule(&path, 8, path.sp, ret);
}

/* Each says where a function's first push may be. The first is much the surer sign. */
static bool follows_landing_pad(const uint8_t *end)
{
    return memcmp(end - LANDING_PAD_SIZE, LANDING_PAD, LANDING_PAD_SIZE) == 0;
}

static bool follows_end(const uint8_t *end)
{
    static const uint8_t last_bytes[] = {0xc3, 0xcc, 0x90, 0x00, 0xff}; /* of returns, padding and jumps */

    return memchr(last_bytes, end[-1], sizeof(last_bytes));
}

static bool search_for_start(struct reader code, bool (*may_start)(const uint8_t *end), struct rule *ret)
{
    for (size_t back = 2; back < MAX_PROLOGUE_DISTANCE && back + LANDING_PAD_SIZE <= code.position; back++)
        if (may_start(code.data + code.position - back) && follow_from_start(code, code.position - back, ret))
            return true;
    return false;
}

static bool ends_in_trap(struct reader code)
{
    struct instruction instruction;

    for (int count = 0; count < MAX_TRAP_DISTANCE; count++) {
        if (machine_code_is_trap(code))
            return true;
        if (!instruction_decode(&code, &instruction) || is_return(&instruction) || is_jump(&instruction) ||
            is_branch(&instruction) || is_indirect_jump(&instruction))
            break;
    }
    return false;
}

/* The first function of a fiber returns to code that stops the program. Either its return address was put on
 * the new stack by hand, or a trampoline called it through a register. */
bool stack_effect_is_entry(struct reader code)
{
    int32_t distance;

    return ends_in_trap(code) && (!machine_code_follows_call(code, &distance) ||
                                  machine_code_follows_register_call(code) || machine_code_is_halt(code));
}

bool stack_effect_rule(struct reader code, bool interrupted, struct rule *ret)
{
    if (code.failed || !code.data)
        return false;
    if (follow_to_return(code, interrupted, true, ret))
        return true;

    /* A function that never returns, like the one that calls main, has only its beginning to go by. */
    if (!interrupted &&
        (search_for_start(code, follows_landing_pad, ret) || search_for_start(code, follows_end, ret)))
        return true;

    if (!interrupted && stack_effect_is_entry(code)) {
        *ret = (struct rule){.kind = RULE_ENTRY};
        return true;
    }

    /* Assembly need not align the stack for its own helpers. */
    if (!follow_to_return(code, interrupted, false, ret))
        return false;
    ret->kind = RULE_UNALIGNED;
    return true;
}

static bool moves_sp_to_bp(const struct instruction *instruction)
{
    return writes(instruction, ENCODED_BP) && (instruction->opcode | 2) == 0x8b &&
           (instruction->reg == ENCODED_SP || instruction->direct == ENCODED_SP);
}

/* HotSpot may make room for a whole frame first, and then raises BP to where it saved the caller's. */
static int64_t raise_of_bp(struct reader code, size_t position)
{
    struct instruction instruction;

    reader_seek(&code, position);
    return instruction_decode(&code, &instruction) && (instruction.opcode | 2) == 0x83 &&
                   instruction.direct == ENCODED_BP && (instruction.reg & 7) == 0
               ? instruction.immediate
               : 0;
}

bool stack_effect_edge_rule(struct reader code, bool bp_is_sp, struct rule *ret)
{
    struct path path = {.position = (uint32_t)code.position};
    struct instruction instruction;
    int64_t raise = raise_of_bp(code, code.position);

    if (bp_is_sp && raise > 0 && raise < LARGEST_FRAME) {
        path.sp = (int32_t)raise;
        note_saved(&path, ENCODED_BP);
        return make_rule(&path, raise + 16, 0, ret);
    }
    while (step(code, &path, &instruction)) {
        if (is_return(&instruction))
            return make_rule(&path, path.sp + 8, 0, ret);
        if (moves_sp_to_bp(&instruction))
            return make_rule(&path, path.sp + raise_of_bp(code, path.position) + 16, 0, ret);
        if (writes(&instruction, ENCODED_BP) || is_call(&instruction) || is_jump(&instruction) ||
            is_indirect_jump(&instruction))
            break;
    }
    return false;
}
