/* DWARF's numbers for the registers of 32-bit x86. */
#pragma once

enum {
    I386_AX,
    I386_CX,
    I386_DX,
    I386_BX,
    I386_SP,
    I386_BP,
    I386_SI,
    I386_DI,
    I386_IP,
};
