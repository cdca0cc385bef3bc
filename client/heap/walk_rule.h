/* How the heap library steps from a return address in its own process to the next. */
#pragma once

#include "cfi/cfi_row.h"

enum {
    STEP_FROM_SP,
    STEP_FROM_BP,
    STEP_FRAME_POINTER, /* like STEP_FROM_BP, but only a guess */
    STEP_INFERRED,      /* like STEP_FROM_SP, but read from the instructions, so its result is checked */
    STEP_REALIGNED,     /* the CFA is saved at BP + frame_size, and the caller's BP at BP */
    STEP_GENERAL,       /* it needs other registers, so the tables must be run */
    STEP_SIGNAL,
    STEP_FROM_GO, /* Go's call of C; see cpu_step_from_go() */
    STEP_ENTRY,
    STEP_CONTEXT_ENTRY, /* makecontext() has a coroutine return to the start of a function */
    STEP_UNKNOWN,
};

struct walk_rule {
    uint64_t address;
    int32_t frame_size; /* from the register that kind names to the CFA */
    uint16_t bp_depth;  /* how far below the CFA BP is saved; 0 if it is unchanged */
    uint8_t kind;

    /* For arm64, where the return address is the word above bp_depth. */
    bool keeps_bp : 1; /* BP is not saved there after all */
    bool sets_bp : 1;  /* BP points there */
};

/* Calls met with the loader's link_map for the code, or NULL. */
struct walk_rule walk_rule_find(uint64_t return_address, void (*met)(void *object));

/* The row of the loaded unwind tables for an address. */
bool walk_rule_find_row(uint64_t address, struct cfi_entry *entry, struct cfi_row *row);
