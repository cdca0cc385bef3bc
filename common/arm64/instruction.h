/* Decodes as much of an arm64 instruction as matters to the layout of a frame. */
#pragma once

#include "arm64/registers.h"
#include "base/reader.h"

#define ARM64_INSTRUCTION_SIZE 4
#define ARM64_NO_REGISTER UINT8_MAX

enum arm64_operation {
    ARM64_OTHER,
    ARM64_TRAP,          /* also what lies outside the code */
    ARM64_CALL,          /* to a distance of amount, or if that is 0 through a register */
    ARM64_JUMP,          /* to a distance of amount */
    ARM64_BRANCH,        /* likewise, on a condition */
    ARM64_JUMP_REGISTER, /* to source */
    ARM64_RETURN,
    ARM64_ADD,          /* target = source + amount */
    ARM64_ADD_REGISTER, /* target = source + amount * second */
    ARM64_CONSTANT,     /* target = amount */
    ARM64_COMPUTE,      /* target gets some other value */
    ARM64_LOAD,         /* target, and second if there is one, from the words at source + amount */
    ARM64_STORE,        /* likewise, to them */
};

struct arm64_instruction {
    enum arm64_operation operation;
    uint8_t target, second, source; /* a load or store has a target only if that is a whole word */
    int32_t amount;
    int32_t advance; /* what a load or store adds to its source */
};

/* The instruction that is this many after the position, or before it. 0, a trap, if there is none. */
uint32_t arm64_word_at(struct reader code, ptrdiff_t index);

struct arm64_instruction arm64_decode(uint32_t word);

static inline struct arm64_instruction arm64_instruction_at(struct reader code, ptrdiff_t index)
{
    return arm64_decode(arm64_word_at(code, index));
}

/* Whether it is a load or a store, as asked, of the link register. */
static inline bool arm64_moves_link(const struct arm64_instruction *instruction, enum arm64_operation how)
{
    return instruction->operation == how &&
           (instruction->target == ARM64_LINK || instruction->second == ARM64_LINK);
}

/* Whether the next instruction to run is never the one after it, nor returned to. */
static inline bool arm64_ends_block(const struct arm64_instruction *instruction)
{
    return instruction->operation == ARM64_TRAP || instruction->operation == ARM64_JUMP ||
           instruction->operation == ARM64_JUMP_REGISTER || instruction->operation == ARM64_RETURN;
}
