/* Waits that are going on. The opener runs these programs over all threads, when the daemon asks. */
#pragma once

#include "bpf/off_cpu.h"

#define READ_ONCE(variable) (*(volatile typeof(variable) *)&(variable))

/* Tells of waits whose start may have left no record. Each is long enough that its end will leave one. */
SEC("iter/task")
int list_waits(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct waits *waits = task ? bpf_task_storage_get(&thread_waits, task, NULL, 0) : NULL;
    __u64 since = waits ? READ_ONCE(waits->head.time) : 0, now = bpf_ktime_get_ns();

    if (since == 0 || now - since < REPORTED_WAIT)
        return 0;

    struct sampler_head head = waits->head;
    head.time = now;
    head.type = SAMPLER_WAITING;
    head.weight = now - since;
    if (READ_ONCE(waits->head.time) == since)
        bpf_ringbuf_output(&ring, &head, sizeof(head), wake_flags());
    return 0;
}
