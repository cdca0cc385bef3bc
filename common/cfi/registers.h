/* A thread's user registers on x86-64, numbered as DWARF numbers them. */
#pragma once

#include "base/macros.h"

enum {
    REGISTER_AX,
    REGISTER_DX,
    REGISTER_CX,
    REGISTER_BX,
    REGISTER_SI,
    REGISTER_DI,
    REGISTER_BP,
    REGISTER_SP,
    REGISTER_R8,
    REGISTER_R12 = 12,
    REGISTER_R13,
    REGISTER_R14,
    REGISTER_R15,
    REGISTER_IP,
    REGISTER_COUNT
};

struct registers {
    uint64_t value[REGISTER_COUNT];
};

/* Those registers, as bits of perf's sample_regs_user: AX to IP, and R8 to R15. */
#define PERF_REGISTER_MASK UINT64_C(0xff01ff)

/* The number of the register that perf has at this bit, or -1. */
static inline int register_from_perf(unsigned bit)
{
    static const int first[] = {REGISTER_AX, REGISTER_BX, REGISTER_CX, REGISTER_DX, REGISTER_SI,
                                REGISTER_DI, REGISTER_BP, REGISTER_SP, REGISTER_IP};

    if (bit < ARRAY_SIZE(first))
        return first[bit];
    return bit >= 16 && bit < 24 ? REGISTER_R8 + (int)bit - 16 : -1;
}
