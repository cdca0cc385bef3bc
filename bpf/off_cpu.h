/* Time spent blocked, by stack.
 *
 * A thread's stack can be read only as it leaves the CPU, when nobody knows yet for how long. Capturing each
 * time is too dear for a thread that blocks 100,000 times a second, and capturing at random would miss its
 * one long sleep. So every wait is timed, and charged to a place: a cheap signature of where it happened.
 * Only the capturing of a place's stack is rationed. Totals are exact, and so is the split between
 * signatures. */
#pragma once

#include "bpf/capture.h"

#define SECOND 1000000000ULL

/* Captures a second on each CPU, and as many in a burst. */
#define NEW_PLACE_RATE 1000
#define KNOWN_PLACE_RATE 1000

/* Waits without a capture of their own are reported once they add up to this. */
#define REPORTED_WAIT (SECOND / 200)

/* The top 2 KiB of the stack, in pieces, since a read that passes the stack's end gives nothing. */
#define SIGNATURE_PIECES 4
#define SIGNATURE_WORDS 64

/* An interpreter's native stack is the same for many places, so its innermost frames count too. */
#define SIGNATURE_FRAMES 8

/* Libraries and most generated code are mapped within this distance of each other. */
#define NEAR_CODE (1ULL << 36)
#define NEAR_STACK (1ULL << 16)

#define READ_ONCE(variable) (*(volatile typeof(variable) *)&(variable))

struct waits {
    struct sampler_head head; /* of the last wait; its time is 0 while the thread runs */
    __u64 switches, runtime;  /* the thread's, when that wait began */
    __u64 signatures[SAMPLER_PLACES], last_used[SAMPLER_PLACES];
    __u64 unreported[SAMPLER_PLACES + 1];
    bool captured;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct waits);
} thread_waits SEC(".maps");

struct cpu_state {
    __u64 new_place_clock, known_place_clock;
    __u64 words[SIGNATURE_WORDS];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct cpu_state);
} cpu_states SEC(".maps");

/* Whether a capture is allowed now. Each one moves the clock on by 1/rate seconds, and none is allowed while
 * the clock is ahead of the present. It lags by at most a second, which limits a burst. */
static __always_inline bool take_ration(__u64 *clock, __u64 now, __u64 rate)
{
    if (*clock > now)
        return false;
    *clock = (*clock + SECOND > now ? *clock : now - SECOND) + SECOND / rate;
    return true;
}

/* 1 or 0. Without a branch, of which the verifier would follow every combination. */
static __always_inline __u64 is_within(__u64 word, __u64 start, __u64 size)
{
    __u64 offset = word - start, result = ((offset - size) & ~offset) >> 63;

    PIN(result);
    return result;
}

/* Hashes the words that look like return addresses. Only the bounds of the program's own code are at hand. */
__noinline __u64 hash_return_addresses(__u64 ip, __u64 sp)
{
    struct cpu_state *cpu = bpf_map_lookup_elem(&cpu_states, &(__u32){0});
    struct task_struct *task = bpf_get_current_task_btf();
    __u64 code = task->mm->start_code, code_size = task->mm->end_code - code, hash = 0, after_link = 0;
    __u64 near_size = ip > 2 * NEAR_CODE ? 2 * NEAR_CODE : 0; /* low addresses look like any other number */

    if (!cpu || !read_user(cpu->words, sizeof(cpu->words), sp))
        return 0;
    for (int i = 0; i < SIGNATURE_WORDS; i++) {
        __u64 word = cpu_unsigned_address(cpu->words[i]);
        __u64 in_stack = is_within(word, sp - NEAR_STACK, 2 * NEAR_STACK);
        __u64 in_library = cpu_looks_like_return(word, after_link & i) &
                           is_within(word, ip - NEAR_CODE, near_size) & ~in_stack;

        after_link = in_stack;
        hash = hash * 31 + word * (is_within(word, code, code_size) | in_library);
    }
    return hash;
}

/* The instruction, the depth of the stack, and the return addresses near its top. */
static __always_inline __u64 signature_of(struct task_struct *task, const struct sampler_head *head)
{
    struct sections *sections = current_sections();
    const user_registers *registers = registers_of(task);
    __u64 ip = 0, sp = 0;

    bpf_probe_read_kernel(&ip, sizeof(ip), &registers->CPU_IP);
    bpf_probe_read_kernel(&sp, sizeof(sp), &registers->CPU_SP);

    __u64 signature = ip * 31 + sp;
    for (__u64 piece = 0; piece < SIGNATURE_PIECES; piece++)
        signature = signature * 33 + hash_return_addresses(ip, sp + piece * SIGNATURE_WORDS * sizeof(__u64));
    if (sections)
        sections->size = 0;

    const struct chain *chain = add_interpreter_calls(task, head, SIGNATURE_FRAMES);
    return (signature + (chain ? chain->digest : 0)) * 2 + 1;
}

static __always_inline void report_wait(struct waits *waits, __u32 place, __u64 now)
{
    struct sampler_head head = waits->head;

    if (place > SAMPLER_PLACES || waits->unreported[place] == 0)
        return;
    head.time = now;
    head.type = SAMPLER_WAITED;
    head.source = place;
    head.weight = waits->unreported[place];
    if (bpf_ringbuf_output(&ring, &head, sizeof(head), wake_flags()) == 0)
        waits->unreported[place] = 0; /* else it is reported next time */
}

static __always_inline __u64 switches_of(struct task_struct *task)
{
    return READ_ONCE(task->nvcsw) + READ_ONCE(task->nivcsw);
}

/* 0, unless switch_threads() missed the end of the wait: the kernel does not run it for every switch. */
static __always_inline __u64 time_run_unseen(struct task_struct *task, const struct waits *waits)
{
    return task->se.sum_exec_runtime - waits->runtime;
}

static __always_inline void end_wait(struct task_struct *task, struct waits *waits)
{
    __u64 since = waits->head.time, length = bpf_ktime_get_ns() - since, ran = time_run_unseen(task, waits),
          place = waits->head.source;

    PIN(place);
    if (place > SAMPLER_PLACES)
        return;
    length -= ran < length ? ran : length;
    waits->unreported[place] += length;
    waits->head.time = 0;
    if (waits->captured || waits->unreported[place] >= REPORTED_WAIT)
        report_wait(waits, place, since + length);
}

/* The place with this signature, else the one to give up for it. */
static __always_inline __u32 find_place(const struct waits *waits, __u64 signature)
{
    __u64 oldest_time = ~0ULL;
    __u32 oldest = 0;

    for (__u32 place = 0; place < SAMPLER_PLACES; place++) {
        if (waits->signatures[place] == signature)
            return place;
        if (waits->last_used[place] < oldest_time) {
            oldest_time = waits->last_used[place];
            oldest = place;
        }
    }
    return oldest;
}

/* Runs on the context-switches event, so for the threads in the scope and no others. */
SEC("perf_event")
int leave_cpu(struct bpf_perf_event_data *context)
{
    struct cpu_state *cpu = bpf_map_lookup_elem(&cpu_states, &(__u32){0});
    struct task_struct *task = bpf_get_current_task_btf();

    if (!cpu || task->__state == 0 || task->__state & TASK_DEAD || !task->mm || task->flags & PF_KTHREAD)
        return 0;
    struct waits *waits = bpf_task_storage_get(&thread_waits, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!waits || (waits->head.time && waits->switches == switches_of(task)))
        return 0; /* the second, if two of the scope's events cover this thread */
    if (waits->head.time)
        end_wait(task, waits);

    waits->switches = switches_of(task);
    waits->runtime = task->se.sum_exec_runtime;
    describe_current(task, &waits->head);
    __u64 now = waits->head.time, signature = signature_of(task, &waits->head),
          place = find_place(waits, signature);

    PIN(place);
    if (place >= SAMPLER_PLACES)
        return 0;
    bool known = waits->signatures[place] == signature;
    waits->head.type = SAMPLER_BLOCKED;
    waits->head.source = place;
    waits->captured = false;
    if (known ? take_ration(&cpu->known_place_clock, now, KNOWN_PLACE_RATE)
              : take_ration(&cpu->new_place_clock, now, NEW_PLACE_RATE)) {
        report_wait(waits, place, now);
        waits->captured = capture(context, &waits->head);
    }
    if (known || waits->captured) {
        waits->signatures[place] = signature;
        waits->last_used[place] = now;
    } else {
        waits->head.source = SAMPLER_PLACES;
    }
    return 0;
}

/* Runs on every switch of the host, so it does nothing for a thread that leave_cpu() has not seen. */
SEC("tp_btf/sched_switch")
int switch_threads(__u64 *arguments)
{
    struct task_struct *previous = (struct task_struct *)arguments[1],
                       *next = (struct task_struct *)arguments[2];
    struct waits *waits = bpf_task_storage_get(&thread_waits, next, NULL, 0);

    if (waits && waits->head.time)
        end_wait(next, waits);

    waits = previous->__state & TASK_DEAD ? bpf_task_storage_get(&thread_waits, previous, NULL, 0) : NULL;
    for (__u32 place = 0; waits && place <= SAMPLER_PLACES; place++)
        report_wait(waits, place, bpf_ktime_get_ns());
    return 0;
}
