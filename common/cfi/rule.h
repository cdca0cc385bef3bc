/* How to step from the frame at one address to its caller, in a form small enough to cache. */
#pragma once

#include "base/macros.h"

enum rule_kind {
    RULE_SIMPLE,          /* the fields say it all */
    RULE_GENERAL,         /* the tables must be run again each time */
    RULE_ENTRY,           /* the thread began here */
    RULE_CONTEXT_ENTRY,   /* a coroutine did, and the return address is the first byte of this code */
    RULE_INJECTED_CALL,   /* simple, but the caller was interrupted and made no call */
    RULE_GO_STACK_SWITCH, /* its callees run on the thread's own stack, and it on the goroutine's */
    RULE_GO_MORE_STACK,   /* likewise, but it may have left the goroutine for good */
    RULE_MALFORMED,

    /* Each architecture has its own way with the rest. */
    RULE_FRAME_POINTER, /* nothing is known, so the frame pointer is trusted */
    RULE_INFERRED,      /* simple, but read from the instructions, so its result is checked */
    RULE_UNALIGNED, /* likewise, but the code seems to call with an unaligned stack, so it is checked more */
    RULE_SIGNAL_RETURN, /* a trampoline without tables: the kernel's saved context is at SP */
    RULE_AFTER_CLONE,   /* the entry of the new thread, and a frameless call in the old one */
    RULE_GO_VDSO_CALL,  /* a switch of stacks from which only the frame pointer leads back */
};

#define RULE_SAVED 6

/* The CFA (canonical frame address) is the stack pointer as it was before the call. */
struct rule {
    int32_t cfa_offset;
    uint32_t kind : 7;
    bool from_fp : 1;           /* the offset counts from the frame pointer, not from the stack pointer */
    uint32_t return_depth : 24; /* how many words below the CFA the return address is; 0 if in its register */
    uint16_t saved[RULE_SAVED]; /* likewise for each register that a call preserves; 0 if it is unchanged */
};
