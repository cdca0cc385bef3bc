/* All that the heap library knows of x86-64. */
#pragma once

#include <sys/ucontext.h>

#include "cfi/expression.h"
#include "client/heap/trail.h"
#include "client/heap/walk_rule.h"
#include "x86_64/registers.h"

#define CPU_IP X86_64_IP
#define CPU_SP X86_64_SP
#define CPU_FP X86_64_BP

/* How far below the CFA the return address is. */
#define CPU_RETURN_DEPTH 8
#define CPU_STACK_ALIGNMENT 16
#define CPU_FRAME_POINTER_RULE        \
    {                                 \
        0, 16, 16, STEP_FRAME_POINTER \
    }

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

/* These read the code at an address, which may be any number. */
bool cpu_follows_call(uint64_t address);
bool cpu_is_return_address(uint64_t address); /* of a call or of a signal handler */
bool cpu_is_fiber_entry(uint64_t return_address);
struct walk_rule cpu_rule_without_tables(uint64_t return_address, bool is_loaded);

/* From where Go calls C, on the thread's own stack, to its caller on the goroutine's. */
bool cpu_step_from_go(struct walk_start *frame, const struct walk_rule *rule,
                      const struct cfi_memory *memory);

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
