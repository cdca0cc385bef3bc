/* All that the sampler knows of arm64. Only cpu.h includes it, and x86_64.h explains the names. */
#pragma once

typedef struct user_pt_regs user_registers;

#define CPU_IP pc
#define CPU_SP sp
#define CPU_FP regs[29]
#define CPU_PHP_FRAME regs[27]
#define CPU_PHP_OPCODE regs[28]

#define CPU_ADDRESS_BITS 48

/* Only Go keeps anything there: the caller's frame pointer. */
#define CPU_RED_ZONE 8

#define GLIBC_KEY_VALUES 272
#define MUSL_KEY_VALUES 112

#define GLIBC_ROBUST_LIST 224 /* in a thread's descriptor */
#define GLIBC_SMALLEST_DESCRIPTOR 1792
#define GLIBC_LARGEST_DESCRIPTOR 2560
#define GLIBC_LONGEST_VECTOR 256
#define MUSL_DESCRIPTOR_SIZE 200

/* The thread pointer is above the descriptor, and this far below the program's own variables. */
#define FIRST_THREAD_VARIABLE 16

static __always_inline bool cpu_is_32_bit(const user_registers *registers)
{
    return registers->pstate & PSR_MODE32_BIT;
}

static __always_inline bool cpu_is_in_kernel(const struct bpf_perf_event_data *context)
{
    return (context->regs.pstate & PSR_MODE_MASK) != PSR_MODE_EL0t;
}

static __always_inline void cpu_write_registers(const user_registers *from, __u64 *to)
{
    __builtin_memcpy(to, from, SAMPLER_REGISTERS * sizeof(__u64));
}

/* The kernel notes it when the thread leaves a CPU, so after exec it is out of date until then. */
static __always_inline __u64 cpu_thread_pointer(struct task_struct *task)
{
    return task->thread.uw.tp_value;
}

static __always_inline bool has_musl(struct task_struct *task)
{
    __u64 descriptor = cpu_thread_pointer(task) - MUSL_DESCRIPTOR_SIZE;

    return read_word(descriptor) == descriptor;
}

/* The size of glibc's varies with its version, but it has told the kernel of one of the fields. */
static __always_inline __u64 cpu_thread_descriptor(struct task_struct *task)
{
    return has_musl(task) ? cpu_thread_pointer(task) - MUSL_DESCRIPTOR_SIZE
                          : (__u64)BPF_CORE_READ(task, robust_list) - GLIBC_ROBUST_LIST;
}

static __always_inline __u64 cpu_thread_vector(struct task_struct *task)
{
    __u64 pointer = cpu_thread_pointer(task), descriptor = cpu_thread_descriptor(task);

    if (pointer - descriptor == MUSL_DESCRIPTOR_SIZE)
        return read_word(pointer - sizeof(__u64));
    if (pointer - descriptor < GLIBC_LARGEST_DESCRIPTOR)
        return read_word(pointer);

    /* The pointer is out of date. The vector is known by its length, which is two words before it. */
    for (__u64 size = GLIBC_SMALLEST_DESCRIPTOR; size < GLIBC_LARGEST_DESCRIPTOR; size += 32) {
        __u64 vector = read_word(descriptor + size);

        if (read_word(vector - 2 * sizeof(__u64)) - 1 < GLIBC_LONGEST_VECTOR)
            return vector;
    }
    return 0;
}

static __always_inline struct thread_area cpu_thread_area(struct task_struct *task)
{
    __u64 pointer = cpu_thread_pointer(task);

    return (struct thread_area){pointer, pointer ? read_word(pointer + FIRST_THREAD_VARIABLE) : 0};
}

/* Only a program that calls C also has the thread's variable. */
static __always_inline __u64 cpu_goroutine(const user_registers *registers)
{
    return registers->regs[28];
}

/* Half of the return addresses are aligned, but nearly all are in a record, above a frame pointer. */
static __always_inline __u64 cpu_looks_like_return(__u64 word, __u64 may_end_record)
{
    return (word >> 2 | may_end_record) & 1;
}

static __always_inline __u64 cpu_unsigned_address(__u64 word)
{
    return word & ((1ULL << CPU_ADDRESS_BITS) - 1);
}
