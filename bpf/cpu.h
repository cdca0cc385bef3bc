/* The header of the processor that the programs are built for. Each defines the same names. */
#pragma once

#include "bpf/kernel.h"
#include "bpf/sampler.h"

static __always_inline bool read_user(void *destination, __u32 size, __u64 address)
{
    return bpf_probe_read_user(destination, size, (const void *)address) == 0;
}

/* 0 if it cannot be read. */
static __always_inline __u64 read_word(__u64 address)
{
    __u64 word;

    read_user(&word, sizeof(word), address);
    return word;
}

/* What the thread pointer leads to. */
struct thread_area {
    __u64 top;       /* that of the stack that the C library gave the thread, or just above it; else 0 */
    __u64 goroutine; /* where Go keeps the current one; any number in other programs */
};

#if defined(__x86_64__)
#include "bpf/x86_64.h"
#elif defined(__aarch64__)
#include "bpf/arm64.h"
#else
#error "the sampler does not run on this architecture"
#endif

/* By the number of bpf_task_pt_regs(), which older versions of libbpf do not declare. */
static __always_inline const user_registers *registers_of(struct task_struct *task)
{
    return ((const user_registers *(*)(struct task_struct *))175)(task);
}
