/* How to step from the frame at one address to its caller, in a form small enough to cache. */
#pragma once

#include "binary/image.h"
#include "cfi/registers.h"

enum rule_kind {
    RULE_SIMPLE,          /* the fields say it all, and the return address is just below the CFA */
    RULE_GENERAL,         /* the tables must be run again each time */
    RULE_ENTRY,           /* the thread began here */
    RULE_CONTEXT_ENTRY,   /* a coroutine did: its first function returns to the start of another */
    RULE_FRAME_POINTER,   /* nothing is known, so BP is trusted */
    RULE_INFERRED,        /* simple, but read from the instructions, so its result is checked */
    RULE_SIGNAL_RETURN,   /* a trampoline without tables: the kernel's saved context is at SP */
    RULE_AFTER_CLONE,     /* the entry of the new thread, and a frameless call in the old one */
    RULE_INJECTED_CALL,   /* simple, but the caller was interrupted and made no call */
    RULE_GO_STACK_SWITCH, /* its callees run on the thread's own stack, and it on the goroutine's */
    RULE_GO_MORE_STACK,   /* likewise, but it may have left the goroutine for good */
    RULE_GO_VDSO_CALL,    /* likewise, and only BP leads back */
    RULE_MALFORMED,
};

/* The registers that a call preserves, in the order of struct rule's saved. */
#define PRESERVED_REGISTERS                                                              \
    {                                                                                    \
        REGISTER_BX, REGISTER_BP, REGISTER_R12, REGISTER_R13, REGISTER_R14, REGISTER_R15 \
    }

struct rule {
    int32_t cfa_offset;
    uint8_t cfa_register;
    uint8_t kind;
    uint8_t saved[6]; /* how many words below the CFA each is saved; 0 if it is unchanged */
};

/* For a frame that has only its return address, and pushed bytes below that. */
static inline struct rule rule_frameless(int32_t pushed)
{
    return (struct rule){.cfa_offset = pushed + 8, .cfa_register = REGISTER_SP, .kind = RULE_SIMPLE};
}

/* interrupted says that address is that of the next instruction to run, rather than within a call. */
struct rule rule_find(const struct image *image, uint64_t address, bool interrupted);
