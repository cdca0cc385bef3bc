/* DWARF's numbers for the registers of arm64, which are perf's too. */
#pragma once

#include "cfi/registers.h"

enum {
    ARM64_X0,
    ARM64_X19 = 19,
    ARM64_X20,
    ARM64_X21,
    ARM64_X22,
    ARM64_X23,
    ARM64_FP = 29,
    ARM64_LINK, /* where a call leaves its return address */
    ARM64_SP,
    ARM64_IP,
};

/* How far above the stack pointer of a signal's trampoline the interrupted registers are, in this order. */
#define ARM64_SIGNAL_REGISTERS 312
