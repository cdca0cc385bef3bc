#include "arm64/instruction.h"

/* In most places, the stack pointer's number stands for a register that is always 0. */
#define ZERO_REGISTER 31

static uint8_t bits(uint32_t word, unsigned lowest, unsigned count)
{
    return (uint8_t)(word >> lowest & ((1U << count) - 1));
}

static int32_t signed_bits(uint32_t word, unsigned lowest, unsigned count)
{
    return (int32_t)(word << (32 - lowest - count)) >> (32 - count);
}

static uint8_t general_register(uint32_t word, unsigned lowest)
{
    return bits(word, lowest, 5) == ZERO_REGISTER ? ARM64_NO_REGISTER : bits(word, lowest, 5);
}

uint32_t arm64_word_at(struct reader code, ptrdiff_t index)
{
    reader_seek(&code, code.position + (size_t)(index * ARM64_INSTRUCTION_SIZE));
    return reader_u32(&code);
}

static void decode_branch(uint32_t word, struct arm64_instruction *ret)
{
    if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
        ret->operation = word >> 31 ? ARM64_CALL : ARM64_JUMP;
        ret->amount = signed_bits(word, 0, 26) * ARM64_INSTRUCTION_SIZE;
    } else if ((word & 0xff000000) == 0x54000000 || (word & 0x7c000000) == 0x34000000) { /* b.eq, cbz, tbz */
        ret->operation = ARM64_BRANCH;
        ret->amount = signed_bits(word, 5, bits(word, 25, 1) ? 14 : 19) * ARM64_INSTRUCTION_SIZE;
    } else if ((word & 0xfe9f0000) == 0xd61f0000) { /* br, blr and ret, which may authenticate */
        unsigned kind = bits(word, 21, 2);

        ret->operation = kind == 0 ? ARM64_JUMP_REGISTER : kind == 1 ? ARM64_CALL : ARM64_RETURN;
    } else if ((word & 0xff80001f) == 0xd4000000) { /* brk, hlt */
        ret->operation = ARM64_TRAP;
    }
}

static void decode_transfer(uint32_t word, struct arm64_instruction *ret)
{
    const bool is_vector = bits(word, 26, 1);
    const unsigned size = bits(word, 30, 2);
    bool is_word = !is_vector && size == 3 && !bits(word, 23, 1);
    unsigned mode; /* 1 advances afterwards, and 3 before */

    if ((word & 0x3a000000) == 0x28000000) { /* of a pair */
        is_word = !is_vector && size == 2;
        mode = bits(word, 23, 2);
        ret->amount = signed_bits(word, 15, 7) * (is_vector ? 4 << size : is_word ? 8 : 4);
        ret->second = is_word ? general_register(word, 10) : ARM64_NO_REGISTER;
    } else if ((word & 0x3b200000) == 0x38000000) {
        mode = bits(word, 10, 2);
        ret->amount = signed_bits(word, 12, 9);
    } else if ((word & 0x3b000000) == 0x39000000) {
        mode = 0;
        ret->amount = (int32_t)(word >> 10 & 0xfff) << size;
    } else {
        return;
    }
    ret->operation = bits(word, 22, 1) ? ARM64_LOAD : ARM64_STORE;
    ret->target = is_word ? general_register(word, 0) : ARM64_NO_REGISTER;
    ret->advance = mode & 1 ? ret->amount : 0;
    if (mode == 1)
        ret->amount = 0;
}

static void decode_computation(uint32_t word, struct arm64_instruction *ret)
{
    const int32_t sign = bits(word, 30, 1) ? -1 : 1;

    ret->operation = ARM64_COMPUTE;
    ret->target = bits(word, 0, 5);
    if ((word & 0xbf800000) == 0x91000000) {
        ret->operation = ARM64_ADD;
        ret->amount = sign * (int32_t)((word >> 10 & 0xfff) << 12 * bits(word, 22, 1));
    } else if ((word & 0xbfe0fc00) == 0x8b206000) {
        ret->operation = ARM64_ADD_REGISTER;
        ret->second = general_register(word, 16);
        ret->amount = sign;
    } else if ((word & 0xffe00000) == 0xd2800000) {
        ret->operation = ARM64_CONSTANT;
        ret->target = general_register(word, 0);
        ret->amount = (int32_t)(word >> 5 & 0xffff);
    } else if ((word & 0xff800000) != 0x92000000 && (word & 0xbfe00000) != 0x8b200000) {
        /* Only `and` with a constant and sums with a scaled register also write to the stack pointer. */
        ret->target = general_register(word, 0);
    }
}

struct arm64_instruction arm64_decode(uint32_t word)
{
    struct arm64_instruction result = {ARM64_OTHER, ARM64_NO_REGISTER, ARM64_NO_REGISTER,
                                       .source = bits(word, 5, 5)};

    if (word >> 16 == 0)
        result.operation = ARM64_TRAP;
    else if (bits(word, 26, 3) == 5)
        decode_branch(word, &result);
    else if (bits(word, 27, 1) && !bits(word, 25, 1))
        decode_transfer(word, &result);
    else if (bits(word, 26, 3) == 4 || bits(word, 25, 3) == 5)
        decode_computation(word, &result);
    else if ((word & 0xffa0f800) == 0x04205000) /* adds a multiple of the length of a vector */
        result = (struct arm64_instruction){ARM64_COMPUTE, bits(word, 0, 5), .second = ARM64_NO_REGISTER};
    return result;
}
