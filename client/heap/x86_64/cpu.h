/* All that the heap library knows of x86-64. Only client/heap/cpu.h includes it. */
#pragma once

#include <sys/ucontext.h>

#include "x86_64/registers.h"

#define CPU_IP X86_64_IP
#define CPU_SP X86_64_SP
#define CPU_FP X86_64_BP

#define CPU_FRAME_POINTER_RULE                \
    {                                         \
        0, 16, 16, .kind = STEP_FRAME_POINTER \
    }

/* Go keeps frame pointers, and restores them in a way that inferred rules do not follow. */
#define CPU_GO_NEEDS_BP true

#define CPU_LARGEST_PAGE (4 * KIB)

/* How far above the stack pointer of a signal's trampoline the interrupted registers are. */
#define CPU_SIGNAL_IP offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP])
#define CPU_SIGNAL_SP offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP])
#define CPU_SIGNAL_FP offsetof(ucontext_t, uc_mcontext.gregs[REG_RBP])

/* The start of a walk in the caller of the function that this is used in. */
#define CPU_CALLER cpu_start_above(__builtin_frame_address(0))

static inline struct walk_start cpu_start_above(const uint64_t *frame)
{
    return (struct walk_start){frame[1], (uintptr_t)(frame + 2), frame[0]};
}

/* How far below the CFA the return address is. */
static inline uint64_t cpu_return_depth(const struct walk_rule *rule)
{
    (void)rule;
    return 8;
}

/* A saved return address, without the signature that it may have. */
static inline uint64_t cpu_unsigned_address(uint64_t word)
{
    return word;
}

/* Makes SP exact for a rule that needs it, after a step by the frame pointer alone. False if it cannot. */
static inline bool cpu_settle_sp(struct walk_start *frame, const struct walk_rule *rule)
{
    (void)frame;
    (void)rule;
    return true;
}

/* Those that a call preserves, SP, and an IP just past an instruction of the calling function. */
static inline __attribute__((always_inline)) void cpu_read_registers(struct registers *ret)
{
    uint64_t *value = ret->value;

    __asm__ volatile(
        "mov %%rbx, %0; mov %%rbp, %1; mov %%rsp, %2; mov %%r12, %3; mov %%r13, %4; mov %%r14, %5\n"
        "mov %%r15, %6; lea 0(%%rip), %%rax; mov %%rax, %7"
        : "=m"(value[X86_64_BX]), "=m"(value[X86_64_BP]), "=m"(value[X86_64_SP]), "=m"(value[X86_64_R12]),
          "=m"(value[X86_64_R13]), "=m"(value[X86_64_R14]), "=m"(value[X86_64_R15]), "=m"(value[X86_64_IP])
        :
        : "rax");
}

/* How many of cpu_ticks() make about 20 microseconds. */
static inline uint64_t cpu_ticks_in_a_moment(void)
{
    return 50000;
}

/* A clock that is much cheaper than the kernel's. */
static inline uint64_t cpu_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

/* Keeps floating-point arithmetic from trapping. Returns the flags and controls, to be restored. */
static inline uint64_t cpu_quiet_arithmetic(void)
{
    const unsigned all_exceptions_masked = 0x1f80, before = __builtin_ia32_stmxcsr();

    __builtin_ia32_ldmxcsr(all_exceptions_masked);
    return before;
}

static inline void cpu_restore_arithmetic(uint64_t before)
{
    __builtin_ia32_ldmxcsr((unsigned)before);
}
