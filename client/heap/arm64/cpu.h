/* All that the heap library knows of arm64. Only client/heap/cpu.h includes it, and x86_64/cpu.h
 * explains the names. */
#pragma once

#include "arm64/registers.h"

#define CPU_IP ARM64_IP
#define CPU_SP ARM64_SP
#define CPU_FP ARM64_FP

#define CPU_FRAME_POINTER_RULE                \
    {                                         \
        0, 16, 16, .kind = STEP_FRAME_POINTER \
    }

/* Before 1.21, Go leaves its frame pointers behind when it moves a stack. */
#define CPU_GO_NEEDS_BP false

#define CPU_LARGEST_PAGE (64 * KIB)

#define CPU_SIGNAL_IP (ARM64_SIGNAL_REGISTERS + sizeof(uint64_t) * ARM64_IP)
#define CPU_SIGNAL_SP (ARM64_SIGNAL_REGISTERS + sizeof(uint64_t) * ARM64_SP)
#define CPU_SIGNAL_FP (ARM64_SIGNAL_REGISTERS + sizeof(uint64_t) * ARM64_FP)

/* Clang takes the frame pointer for the CFA. */
#ifdef __clang__
#define CALLERS_SP __builtin_sponentry()
#else
#define CALLERS_SP __builtin_dwarf_cfa()
#endif

#define CPU_CALLER cpu_start_above(__builtin_frame_address(0), CALLERS_SP)

/* xpaclri, which a processor without pointer authentication skips. */
static inline uint64_t cpu_unsigned_address(uint64_t word)
{
    register uint64_t link __asm__("x30") = word;

    __asm__("hint 7" : "+r"(link));
    return link;
}

static inline struct walk_start cpu_start_above(const uint64_t *frame, const void *sp)
{
    return (struct walk_start){cpu_unsigned_address(frame[1]), (uintptr_t)sp, frame[0]};
}

static inline uint64_t cpu_return_depth(const struct walk_rule *rule)
{
    return rule->bp_depth - sizeof(uint64_t);
}

/* A frame's record may be anywhere in it, so only the caller's own tells where that frame ended. */
static inline bool cpu_settle_sp(struct walk_start *frame, const struct walk_rule *rule)
{
    const uint64_t sp = frame->bp + rule->bp_depth - (uint64_t)(int64_t)rule->frame_size;

    if (rule->kind == STEP_FROM_BP || rule->kind == STEP_FRAME_POINTER)
        return true;
    if (!rule->sets_bp || sp < frame->sp)
        return false;
    frame->sp = sp;
    return true;
}

/* The link register is said to change, so that the calling function has saved it by then. */
static inline __attribute__((always_inline)) void cpu_read_registers(struct registers *ret)
{
    __asm__ volatile("stp x19, x20, [%0]; stp x21, x22, [%0, 16]; stp x23, x24, [%0, 32]\n"
                     "stp x25, x26, [%0, 48]; stp x27, x28, [%0, 64]; str x29, [%0, 80]\n"
                     "mov x16, sp; adr x30, .; stp x16, x30, [%0, 96]"
                     :
                     : "r"(&ret->value[ARM64_X19])
                     : "x16", "x30", "memory");
}

/* The counter runs at 24 MHz to 1 GHz. */
static inline uint64_t cpu_ticks_in_a_moment(void)
{
    uint64_t frequency;

    __asm__("mrs %0, cntfrq_el0" : "=r"(frequency));
    return frequency / 50000;
}

static inline uint64_t cpu_ticks(void)
{
    uint64_t ticks;

    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

static inline void cpu_restore_arithmetic(uint64_t before)
{
    __asm__ volatile("msr fpcr, %0; msr fpsr, %1" : : "r"(before >> 32), "r"(before & UINT32_MAX) : "memory");
}

static inline uint64_t cpu_quiet_arithmetic(void)
{
    uint64_t controls, flags;

    __asm__ volatile("mrs %0, fpcr; mrs %1, fpsr; msr fpcr, xzr" : "=r"(controls), "=r"(flags) : : "memory");
    return controls << 32 | flags;
}
