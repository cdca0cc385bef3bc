/* Decodes as much of an x86-64 instruction as it takes to follow the stack pointer. */
#pragma once

#include "base/reader.h"

/* Opcodes after 0F have this added. Those of longer escapes, and VEX and EVEX ones, are all VECTOR. */
#define OPCODE_ESCAPED 0x100
#define OPCODE_VECTOR 0x200

/* Registers are numbered as instructions encode them. */
#define ENCODED_SP 4
#define ENCODED_BP 5
#define ENCODED_NONE 16

struct instruction {
    uint16_t opcode;
    bool wide;        /* on 64 bits */
    uint8_t embedded; /* the register in the opcode's low bits */
    uint8_t reg;      /* the ModRM byte's register, which some opcodes use as more opcode */
    uint8_t direct;   /* its other operand, if that is a register */
    uint8_t base;     /* or, if that is memory at a register plus displacement, the register */
    int64_t displacement, immediate;
};

/* Steps over one. False if it is invalid, rare, or cut short. */
bool instruction_decode(struct reader *code, struct instruction *ret);
