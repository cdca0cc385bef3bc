/* All that the sampler knows of x86-64, but for V8's code. Only cpu.h includes it. */
#pragma once

typedef struct pt_regs user_registers;

/* Fields of that. */
#define CPU_IP rip
#define CPU_SP rsp
#define CPU_FP rbp
#define CPU_PHP_FRAME r14
#define CPU_PHP_OPCODE r15

#define CPU_ADDRESS_BITS 47

/* A function may keep things this far below its stack pointer, and its tables may point there. */
#define CPU_RED_ZONE 128

/* Where a thread's descriptor has the values of its first pthread keys: in glibc 32 pairs of words, and in
 * musl a pointer to an array. */
#define GLIBC_KEY_VALUES 784
#define MUSL_KEY_VALUES 128

#define USER_CODE_32 0x23

static __always_inline bool cpu_is_32_bit(const user_registers *registers)
{
    return (__u16)registers->cs == USER_CODE_32;
}

static __always_inline bool cpu_is_in_kernel(const struct bpf_perf_event_data *context)
{
    return (context->regs.cs & 3) == 0;
}

static __always_inline void cpu_write_registers(const user_registers *from, __u64 *to)
{
    const __u64 in_order[] = {from->rax, from->rdx, from->rcx, from->rbx,
                              from->rsi, from->rdi, from->rbp, from->rsp};

    __builtin_memcpy(to, in_order, sizeof(in_order));
    to[8] = from->r8;
    to[9] = from->r9;
    to[10] = from->r10;
    to[11] = from->r11;
    to[12] = from->r12;
    to[13] = from->r13;
    to[14] = from->r14;
    to[15] = from->r15;
    to[16] = from->rip;
}

static __always_inline __u64 cpu_thread_pointer(struct task_struct *task)
{
    return task->thread.fsbase;
}

/* What pthread_self() gives. */
static __always_inline __u64 cpu_thread_descriptor(struct task_struct *task)
{
    return cpu_thread_pointer(task);
}

/* The addresses of the thread-local blocks of the thread's libraries. */
static __always_inline __u64 cpu_thread_vector(struct task_struct *task)
{
    return read_word(cpu_thread_pointer(task) + sizeof(__u64));
}

/* glibc and musl put a thread's descriptor, which points to itself, at the top of its stack. */
static __always_inline struct thread_area cpu_thread_area(struct task_struct *task)
{
    __u64 pointer = cpu_thread_pointer(task), around[2] = {0};

    if (pointer)
        read_user(around, sizeof(around), pointer - sizeof(__u64));
    return (struct thread_area){around[1] == pointer ? pointer : 0, around[0]};
}

/* Go's register for it is always matched by the thread's variable. */
static __always_inline __u64 cpu_goroutine(const user_registers *registers)
{
    (void)registers;
    return 0;
}

/* Whether a word of the stack that points near code is taken for a return address: 1 or 0. Pointers to data
 * are nearly all aligned, and seven in eight return addresses are not. */
static __always_inline __u64 cpu_looks_like_return(__u64 word, __u64 may_end_record)
{
    (void)may_end_record;
    return ((word & 7) + 7) >> 3;
}

static __always_inline __u64 cpu_unsigned_address(__u64 word)
{
    return word;
}
