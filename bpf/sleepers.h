/* Waits that are going on. The opener runs these programs over all threads, when the daemon asks. */
#pragma once

#include "bpf/off_cpu.h"

/* Tells of waits whose start may have left no record. Each is long enough that its end will leave one. */
SEC("iter/task")
int list_waits(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct waits *waits = task ? bpf_task_storage_get(&thread_waits, task, NULL, 0) : NULL;
    __u64 since = waits ? READ_ONCE(waits->head.time) : 0, now = bpf_ktime_get_ns();

    if (since == 0 || now - since < REPORTED_WAIT || time_run_unseen(task, waits) > REPORTED_WAIT)
        return 0;

    struct sampler_head head = waits->head;
    head.time = now;
    head.type = SAMPLER_WAITING;
    head.weight = now - since;
    if (READ_ONCE(waits->head.time) == since)
        bpf_ringbuf_output(&ring, &head, sizeof(head), wake_flags());
    return 0;
}

/* The processes in which to look for sleepers. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, SAMPLER_SLEEPING_PROCESSES);
    __type(key, __u32);
    __type(value, __u32);
} sleeping_processes SEC(".maps");

/* Not the CPU's own plan, since a sample can interrupt this program. */
struct finding {
    struct plan plan;
    struct sampler_sleeper sleeper;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct finding);
} findings SEC(".maps");

static __always_inline bool is_asleep(struct task_struct *task)
{
    return READ_ONCE(task->__state) != 0 && !(bpf_core_field_exists(task->on_cpu) && READ_ONCE(task->on_cpu));
}

/* Begins a wait, at place 0, for each sleeping thread that leave_cpu() has never seen. */
SEC("iter/task")
int find_sleepers(struct bpf_iter__task *context)
{
    struct finding *finding = bpf_map_lookup_elem(&findings, &(__u32){0});
    struct task_struct *task = context->task;
    struct sampler_head head = {.type = SAMPLER_BLOCKED};

    if (!finding || !task || !task->mm || task->flags & PF_KTHREAD)
        return 0;

    __u64 switches = switches_of(task);
    describe_current(task, &head);
    head.cgroup_id = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
    head.cpu = ~0U;
    if (!bpf_map_lookup_elem(&sleeping_processes, &head.pid) || !is_asleep(task) ||
        bpf_task_storage_get(&thread_waits, task, NULL, 0))
        return 0;

    struct waits *waits = bpf_task_storage_get(&thread_waits, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!waits || waits->head.time)
        return 0;
    waits->switches = switches;
    waits->runtime = task->se.sum_exec_runtime;
    waits->head = head;
    waits->captured = true;

    struct sampler_sleeper *sleeper = &finding->sleeper;
    long kernel_size = bpf_get_task_stack(task, sleeper->stack.kernel, sizeof(sleeper->stack.kernel), 0);
    finding->plan.user = SAMPLER_USER_NONE;
    plan_registers(task, &finding->plan);

    /* It may have woken just before there was a wait to end. */
    if (!is_asleep(task) || switches_of(task) != switches) {
        if (READ_ONCE(waits->head.time) == head.time)
            waits->head.time = 0;
        return 0;
    }
    cpu_write_registers(&finding->plan.registers, sleeper->stack.registers);
    sleeper->stack.head = head;
    sleeper->stack.kernel_depth = kernel_size > 0 ? (__u64)kernel_size / sizeof(__u64) : 0;
    sleeper->stack.user = finding->plan.user;
    sleeper->thread_pointer = cpu_thread_pointer(task);
    sleeper->main_top = task->mm->start_stack;
    sleeper->switches = switches;
    bpf_seq_write(context->meta->seq, sleeper, sizeof(*sleeper));
    return 0;
}
