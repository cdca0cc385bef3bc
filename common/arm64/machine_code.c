#include "arm64/machine_code.h"

#include "arm64/instruction.h"

#define SYSTEM_CALL 0xd4000001
#define LOAD_CALL_NUMBER(number) (0xd2800008 | (number) << 5)
#define NUMBER_EXIT 93
#define NUMBER_SIGRETURN 139
#define NUMBER_CLONE 220
#define NUMBER_CLONE3 435
#define COMPARE_X0_WITH_ZERO 0xf100001f
#define IS_BRANCH_IF_X0_IS_ZERO(word) (((word)&0xff00001f) == 0xb4000000)

/* In instructions. */
#define MAX_TRAP_DISTANCE 8
#define MAX_EDGE_DISTANCE 64

static bool is_system_call(struct reader code, ptrdiff_t index, uint32_t number)
{
    return arm64_word_at(code, index) == LOAD_CALL_NUMBER(number) &&
           arm64_word_at(code, index + 1) == SYSTEM_CALL;
}

bool arm64_follows_call(struct reader code)
{
    return code.position % ARM64_INSTRUCTION_SIZE == 0 &&
           arm64_instruction_at(code, -1).operation == ARM64_CALL;
}

bool arm64_is_signal_return(struct reader code)
{
    return is_system_call(code, 0, NUMBER_SIGRETURN) || is_system_call(code, -1, NUMBER_SIGRETURN);
}

bool arm64_is_after_clone(struct reader code)
{
    for (ptrdiff_t back = 0; back < 2; back++) {
        uint32_t next = arm64_word_at(code, -back);

        if ((is_system_call(code, -2 - back, NUMBER_CLONE) ||
             is_system_call(code, -2 - back, NUMBER_CLONE3)) &&
            (next == COMPARE_X0_WITH_ZERO || IS_BRANCH_IF_X0_IS_ZERO(next)))
            return true;
    }
    return false;
}

bool arm64_is_entry(struct reader code, size_t distance)
{
    for (size_t i = 0; i < distance / ARM64_INSTRUCTION_SIZE; i++) {
        struct arm64_instruction instruction = arm64_instruction_at(code, (ptrdiff_t)i);

        if (arm64_ends_block(&instruction) || arm64_moves_link(&instruction, ARM64_STORE))
            return false;
    }
    return true;
}

/* After a direct call, a trap only says that the callee never returns. */
bool arm64_is_fiber_entry(struct reader code)
{
    struct arm64_instruction before = arm64_instruction_at(code, -1);

    if (before.operation == ARM64_CALL && before.amount != 0)
        return false;
    for (ptrdiff_t i = 0; i < MAX_TRAP_DISTANCE && arm64_word_at(code, i) != 0; i++) {
        struct arm64_instruction instruction = arm64_instruction_at(code, i);

        if (instruction.operation == ARM64_TRAP || is_system_call(code, i, NUMBER_EXIT))
            return true;
        if (arm64_ends_block(&instruction) || instruction.operation == ARM64_BRANCH)
            break;
    }
    return false;
}

static bool sets_frame_pointer(const struct arm64_instruction *instruction)
{
    return instruction->operation == ARM64_ADD && instruction->target == ARM64_FP &&
           instruction->source == ARM64_SP;
}

bool arm64_sets_frame_pointer(struct reader code, uint64_t size)
{
    for (size_t i = 0; i < MIN(size, reader_left(&code)) / ARM64_INSTRUCTION_SIZE; i++) {
        struct arm64_instruction instruction = arm64_instruction_at(code, (ptrdiff_t)i);

        if (sets_frame_pointer(&instruction))
            return true;
    }
    return false;
}

enum arm64_stage arm64_stage_of(struct reader code)
{
    for (ptrdiff_t i = 0; i < MAX_EDGE_DISTANCE; i++) {
        struct arm64_instruction instruction = arm64_instruction_at(code, i);

        if (instruction.operation == ARM64_CALL || arm64_moves_link(&instruction, ARM64_LOAD))
            return ARM64_STAGE_BODY;
        if (instruction.operation == ARM64_RETURN || sets_frame_pointer(&instruction))
            return ARM64_STAGE_EDGE;
        if (arm64_ends_block(&instruction))
            break;
    }
    return ARM64_STAGE_UNKNOWN;
}
