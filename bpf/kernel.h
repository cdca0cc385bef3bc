/* The few kernel structures that the sampler reads. libbpf finds where their fields really are, so one
 * object serves every kernel with BTF. */
#pragma once

#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define PF_FORKNOEXEC 0x00000040
#define PF_KTHREAD 0x00200000
#define TASK_DEAD 0x80
#define INITIAL_PID_NAMESPACE 0xeffffffc
#define MAX_PID_NAMESPACE_DEPTH 32

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
    unsigned inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned level;
    struct upid numbers[1];
};

struct mm_struct {
    unsigned long start_code, end_code, start_stack;
};

struct thread_struct {
    unsigned long fsbase; /* x86-64 */
    struct {
        unsigned long tp_value;
    } uw; /* arm64 */
};

struct kernfs_node {
    __u64 id;
};

struct cgroup {
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup *dfl_cgrp;
};

struct sched_entity {
    __u64 sum_exec_runtime;
};

struct task_struct {
    struct sched_entity se;
    struct css_set *cgroups;
    unsigned long nvcsw, nivcsw;
    unsigned on_cpu; /* libbpf narrows only an unsigned field, and newer kernels have a byte */
    unsigned __state;
    unsigned flags;
    int pid, tgid;
    struct task_struct *group_leader, *real_parent;
    __u64 start_time, self_exec_id;
    struct pid *thread_pid;
    struct mm_struct *mm;
    unsigned long sas_ss_sp, sas_ss_size;
    void *robust_list;
    struct thread_struct thread;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop
