/* What differs between processor architectures, as a value, because a recording may come from another one
 * than the daemon runs on. How to unwind without tables is in unwind/stepper.h. */
#pragma once

#include "base/reader.h"
#include "cfi/rule.h"
#include "model/record.h"

/* Where a stub of the PLT finds its target. */
struct plt_stub {
    bool is_numbered; /* it has only the number of its relocation in .rela.plt, in value */
    uint64_t value;   /* else the address of the slot that it jumps through, or 0 */
};

struct plt_format {
    /* Types of relocation that fill a slot: two with a symbol's address, one by calling a resolver. */
    uint32_t jump_slot, global_data, indirect;

    /* code is a whole section, at its first stub or at the one in question. */
    size_t (*stub_size)(struct reader code);
    struct plt_stub (*decode_stub)(struct reader code, uint64_t section_address);

    /* Of the code before a section's first stub. NULL if that is always as long as a stub. */
    size_t (*head_size)(struct reader code);
};

struct arch {
    const char *name; /* as uname gives it */
    uint16_t elf_machine;
    uint8_t word_size;
    const struct arch *narrow; /* that of the 32-bit programs that its kernel runs, or NULL */

    /* Places in struct registers. */
    uint8_t ip, sp, fp;
    uint8_t link;                  /* where a call leaves the return address; 0 if it pushes it */
    uint8_t preserved[RULE_SAVED]; /* those that a call preserves, in the order of struct rule's saved */
    uint8_t preserved_count;

    bool signs_return_addresses; /* in the bits that are above any address */

    /* Bits of perf's sample_regs_user: those that unwinding needs, and those that perf itself asks for. */
    uint64_t perf_registers, perf_tool_registers;
    int (*register_from_perf)(unsigned bit); /* or -1 */

    const char *execve_function;  /* the kernel's, for the system call */
    const struct plt_format *plt; /* NULL if stubs get no names */
};

extern const struct arch arch_x86_64, arch_i386, arch_arm64;

/* That of this machine. */
const struct arch *arch_native(void);

/* These return NULL for an architecture that is not known. */
const struct arch *arch_of_name(const char *name);
const struct arch *arch_of_elf(uint16_t machine);

/* For a recording that does not name its architecture. */
const struct arch *arch_of_perf_registers(uint64_t mask);

/* A 64-bit kernel gives the registers of a 32-bit program as its own. This makes the copy one of that
 * program. False if its architecture is not known. */
bool arch_narrow_copy(struct stack_copy *copy);

/* Every 64-bit kernel keeps itself at the very top of the address space. */
static inline bool arch_is_kernel_address(uint64_t address)
{
    return address >> 48 == UINT16_MAX;
}
