/* DWARF's numbers for the registers of x86-64. */
#pragma once

#include "cfi/registers.h"

enum {
    X86_64_AX,
    X86_64_DX,
    X86_64_CX,
    X86_64_BX,
    X86_64_SI,
    X86_64_DI,
    X86_64_BP,
    X86_64_SP,
    X86_64_R8,
    X86_64_R12 = 12,
    X86_64_R13,
    X86_64_R14,
    X86_64_R15,
    X86_64_IP,
};
