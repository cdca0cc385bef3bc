/* All that the heap library knows of x86-64. */
#pragma once

#include <sys/ucontext.h>

#include "client/heap/trail.h"
#include "x86_64/registers.h"

#define CPU_SP X86_64_SP
#define CPU_FP X86_64_BP

/* How far below the CFA the return address is. */
#define CPU_RETURN_DEPTH 8

/* The smallest that a page can be. */
#define CPU_PAGE (4 * KIB)

/* How far above the stack pointer of a signal's trampoline the interrupted registers are. */
#define CPU_SIGNAL_IP offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP])
#define CPU_SIGNAL_SP offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP])
#define CPU_SIGNAL_FP offsetof(ucontext_t, uc_mcontext.gregs[REG_RBP])

/* The start in the caller of the function whose __builtin_frame_address(0) this is. */
static inline struct walk_start cpu_start_above(const uint64_t *frame)
{
    return (struct walk_start){frame[1], (uintptr_t)(frame + 2), frame[0]};
}

/* A clock that is much cheaper than the kernel's, and how many of its ticks make about 20 microseconds. */
#define CPU_TICKS_IN_A_MOMENT 50000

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
