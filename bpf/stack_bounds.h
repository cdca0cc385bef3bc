/* Where the used part of a thread's stack ends. */
#pragma once

#include "bpf/cpu.h"

#define LARGEST_FIBER_STACK (1UL << 20)

/* As large as the pieces of a Haskell thread's stack. */
#define SECOND_STACK_SIZE (32 * 1024)

struct stack_bounds {
    __u64 top;     /* 0 if unknown */
    __u64 own_top; /* of the stack that the thread began on; likewise */
    __u64 other_bottom, other_top;
    __u64 resume_ip, resume_sp, resume_link;
};

/* The start of the Go runtime's struct g, which has been like this since Go 1.4. */
struct goroutine {
    __u64 stack_bottom, stack_top;
    __u64 guards_and_defers[4];
    __u64 machine;
    __u64 saved_sp, saved_ip;
};

/* It is three words after the saved IP, or in older versions four, behind one that is 0. */
static __always_inline __u64 go_saved_link(__u64 goroutine)
{
    __u64 address = goroutine + __builtin_offsetof(struct goroutine, saved_ip) + 3 * sizeof(__u64);

    return read_word(address) ?: read_word(address + sizeof(__u64));
}

/* Go runs its collector, C code and signal handlers on stacks of the thread's own. The goroutine that they
 * work for is m.curg, whose offset varies by version, but which points back to m. */
static __always_inline void find_paused_goroutine(__u64 running, __u64 machine, struct stack_bounds *bounds)
{
    enum {
        FIRST_WORD = 20,
        WORDS = 8
    };
    __u64 words[WORDS];
    struct goroutine other;

    if (!read_user(words, sizeof(words), machine + FIRST_WORD * sizeof(__u64)))
        return;
    for (int i = 0; i < WORDS; i++) {
        if (running && words[i] == running)
            return;
        if (words[i] < SAMPLER_PAGE || !read_user(&other, sizeof(other), words[i]) ||
            other.machine != machine)
            continue;

        bool is_small = other.stack_top - other.stack_bottom <= GUESSED_SIZE;
        bounds->other_bottom = is_small || !other.saved_sp ? other.stack_bottom : other.saved_sp;
        bounds->other_top = other.stack_top;
        bounds->resume_ip = other.saved_ip;
        bounds->resume_sp = other.saved_sp;
        bounds->resume_link = go_saved_link(words[i]);
        return;
    }
}

/* A goroutine's struct m begins with another goroutine, which points back: no other program's memory looks
 * like that. Returns 0 if the address is not that of one. */
static __always_inline __u64 go_machine_of(__u64 goroutine)
{
    const __u64 field = __builtin_offsetof(struct goroutine, machine);
    __u64 machine =
        goroutine < SAMPLER_PAGE || goroutine >> CPU_ADDRESS_BITS ? 0 : read_word(goroutine + field);

    return machine >= SAMPLER_PAGE && read_word(read_word(machine) + field) == machine ? machine : 0;
}

static __always_inline void find_go_stacks(__u64 current, __u64 sp, struct stack_bounds *bounds)
{
    struct goroutine goroutine;

    if (!go_machine_of(current) || !read_user(&goroutine, sizeof(goroutine), current) ||
        goroutine.stack_bottom >= goroutine.stack_top)
        return;

    bool on_it = sp >= goroutine.stack_bottom && sp < goroutine.stack_top;
    if (on_it && !bounds->top)
        bounds->top = goroutine.stack_top;
    /* For a call to the vDSO, Go switches stacks but not goroutines. */
    find_paused_goroutine(on_it ? current : 0, goroutine.machine, bounds);
}

static __always_inline void find_stack_bounds(struct task_struct *task, const user_registers *registers,
                                              struct stack_bounds *bounds)
{
    const struct thread_area area = cpu_thread_area(task);
    const __u64 sp = registers->CPU_SP, main_top = task->mm->start_stack;

    bounds->own_top = task->pid == task->tgid ? main_top : area.top;
    if (sp - task->sas_ss_sp < task->sas_ss_size) {
        bounds->top = task->sas_ss_sp + task->sas_ss_size;
        bounds->other_top = bounds->own_top;
        bounds->other_bottom = bounds->own_top ? bounds->own_top - GUESSED_SIZE : 0;
    } else if (area.top - sp < LARGEST_STACK && (task->pid != task->tgid || task->flags & PF_FORKNOEXEC)) {
        /* A process that a thread has forked goes on with that thread's stack. */
        bounds->top = area.top;
    } else if (main_top - sp < LARGEST_STACK) {
        bounds->top = main_top;
    }

    __u64 goroutine = cpu_goroutine(registers);
    find_go_stacks(goroutine && go_machine_of(goroutine) ? goroutine : area.goroutine, sp, bounds);
}

/* Ruby keeps a thread's own stack, of a megabyte, near the top of the native one, and a fiber's just above
 * it. What lies beyond that is copied as the other stack. */
static __always_inline void leave_out_of_stack(__u64 sp, __u64 start, __u64 end, struct stack_bounds *bounds)
{
    if (start - sp >= LARGEST_STACK || bounds->other_top || (bounds->top && bounds->top < end))
        return;
    if (bounds->top - end < GUESSED_SIZE) {
        bounds->other_bottom = end;
        bounds->other_top = bounds->top;
    }
    if (bounds->other_top || start - sp < LARGEST_FIBER_STACK)
        bounds->top = start;
}

/* Unwind tables can lead to a second stack in two ways. Code on a stack that it has switched to returns to
 * the thread's own. And code such as Haskell's keeps its return addresses elsewhere, with BP pointing at
 * them. */
static __always_inline void find_second_stack(struct task_struct *task, __u64 sp, __u64 bp,
                                              struct stack_bounds *bounds)
{
    __u64 code = task->mm->start_code, code_size = task->mm->end_code - code, words[2];

    if (bounds->other_top)
        return;
    if (bounds->top - sp > (SAMPLER_STACK_PAGES - 1) * SAMPLER_PAGE) {
        bounds->other_top = bounds->own_top;
        bounds->other_bottom = bounds->own_top ? bounds->own_top - GUESSED_SIZE : 0;
    } else if (bp + CPU_RED_ZONE - sp > bounds->top + CPU_RED_ZONE - sp && bp > code &&
               bp % sizeof(__u64) == 0 && !(bp >> CPU_ADDRESS_BITS) && read_user(words, sizeof(words), bp) &&
               (words[0] - code < code_size || words[1] - code < code_size)) {
        bounds->other_bottom = bp;
        bounds->other_top = bp + SECOND_STACK_SIZE;
    }
}
