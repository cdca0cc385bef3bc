/* Writes the current thread's registers and stacks to the ring. */
#pragma once

#include "bpf/interpreters/calls.h"
#include "bpf/stack_bounds.h"

#define HALF_STACK_PAGES (SAMPLER_STACK_PAGES / 2 + 1)

struct sampler_counters counters;

/* What is to be copied. */
struct plan {
    struct sampler_head head;
    user_registers registers;
    struct stack_bounds bounds;
    __u64 stack_address, other_address;
    __u32 section_pages, stack_pages, other_pages;
    __u32 user;
};

/* One plan for each CPU is enough: the kernel runs no perf event's program inside another's. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct plan);
} plans SEC(".maps");

static __noinline __u32 id_in_namespace(struct pid *pid)
{
    if (!pid)
        return ~0U;

    const char *numbers =
        (const char *)pid + __builtin_preserve_field_info(pid->numbers, BPF_FIELD_BYTE_OFFSET);
    unsigned deepest = BPF_CORE_READ(pid, level);

    for (unsigned level = 0; level <= MAX_PID_NAMESPACE_DEPTH && level <= deepest; level++) {
        const struct upid *id =
            (const struct upid *)(numbers + (__u64)level * bpf_core_type_size(struct upid));

        if (BPF_CORE_READ(id, ns, ns.inum) == settings.pid_namespace)
            return BPF_CORE_READ(id, nr);
    }
    return 0;
}

static __always_inline void describe_current(struct task_struct *task, struct sampler_head *head)
{
    bool initial = settings.pid_namespace == INITIAL_PID_NAMESPACE;

    head->time = bpf_ktime_get_ns();
    head->cgroup_id = bpf_get_current_cgroup_id();
    head->pid = initial ? task->tgid : id_in_namespace(BPF_CORE_READ(task, group_leader, thread_pid));
    head->tid = initial ? task->pid : id_in_namespace(BPF_CORE_READ(task, thread_pid));
    head->cpu = bpf_get_smp_processor_id();
}

static __always_inline __u32 pages_between(__u64 bottom_page, __u64 top, __u32 most)
{
    __u64 pages = (top - bottom_page + SAMPLER_PAGE - 1) / SAMPLER_PAGE;

    return pages < most ? pages : most;
}

/* When the daemon falls behind, stacks are cut before samples are lost. */
static __always_inline __u32 affordable_pages(void)
{
    __u64 room = ring_room();

    if (room > settings.ring_size / 4)
        return room > (SAMPLER_MAX_PAGES + 1UL) * SAMPLER_PAGE ? SAMPLER_STACK_PAGES : HALF_STACK_PAGES;
    return room > settings.ring_size / 16 ? 8 : 2;
}

static __always_inline void plan_registers(struct task_struct *task, struct plan *plan)
{
    /* The kernel's workers for io_uring share a process's memory, but never had registers in it. */
    if (!task->mm || task->flags & PF_KTHREAD ||
        bpf_probe_read_kernel(&plan->registers, sizeof(plan->registers), registers_of(task)) < 0 ||
        plan->registers.CPU_IP == 0)
        return;
    plan->user = cpu_is_32_bit(&plan->registers) ? SAMPLER_USER_32 : SAMPLER_USER_64;
}

/* Takes a range that need not be copied, which may be empty. A function of its own, so that its variables are
 * not on the stack while an interpreter's calls are read. */
__noinline int plan_user_stacks(__u64 unwanted_start, __u64 unwanted_end)
{
    struct plan *plan = bpf_map_lookup_elem(&plans, &(__u32){0});

    if (!plan)
        return 0;

    struct stack_bounds *bounds = &plan->bounds;
    __u32 affordable = affordable_pages();
    __u64 sp = plan->registers.CPU_SP;

    find_stack_bounds(bpf_get_current_task_btf(), &plan->registers, bounds);
    leave_out_of_stack(sp, unwanted_start, unwanted_end, bounds);
    find_second_stack(bpf_get_current_task_btf(), sp, plan->registers.CPU_FP, bounds);
    plan->stack_address = (sp - CPU_RED_ZONE) & -SAMPLER_PAGE;

    /* A stack that would be cut even in the largest copy gets only half of that. */
    if (affordable > HALF_STACK_PAGES && bounds->top > plan->stack_address + (__u64)affordable * SAMPLER_PAGE)
        affordable = HALF_STACK_PAGES;
    plan->stack_pages = pages_between(plan->stack_address, bounds->top ?: sp + GUESSED_SIZE, affordable);
    plan->other_address = bounds->other_bottom & -SAMPLER_PAGE;
    if (affordable >= HALF_STACK_PAGES)
        plan->other_pages = pages_between(plan->other_address, bounds->other_top, SAMPLER_OTHER_PAGES);
    return 0;
}

static __always_inline __u32 planned_pages(const struct plan *plan)
{
    return plan->section_pages + plan->stack_pages + plan->other_pages;
}

static __always_inline void copy_sections(struct sampler_stack *record, const __u32 capacity)
{
    const struct sections *sections = current_sections();
    __u64 size = sections ? sections->size : 0;

    PIN(size);
    record->sections_size = size;
    if (sections && size > 0 && size <= (__u64)capacity * SAMPLER_PAGE)
        bpf_probe_read_kernel(record + 1, size, sections->bytes);
}

/* Page by page, because one read of the whole fails on any page that was never touched. Such a page is left
 * as zeroes, unless the stack's top is unknown, in which case it is taken for the end. */
static __always_inline void copy_pages(const struct plan *plan, struct sampler_stack *record,
                                       const __u32 capacity)
{
    char *pages = (char *)(record + 1);

    for (__u32 place = 0; place < capacity && place < planned_pages(plan); place++) {
        __u32 page = place - plan->section_pages;
        __u64 address = page < plan->stack_pages
                            ? plan->stack_address + (__u64)page * SAMPLER_PAGE
                            : plan->other_address + (__u64)(page - plan->stack_pages) * SAMPLER_PAGE;

        if (place >= plan->section_pages &&
            !read_user(pages + (__u64)place * SAMPLER_PAGE, SAMPLER_PAGE, address) && page > 0 &&
            !plan->bounds.top && !plan->other_pages) {
            record->stack_pages = page;
            break;
        }
    }
}

/* The verifier wants each reservation's size to be a constant, hence capacity. */
static __always_inline bool write_record(void *context, const struct plan *plan, bool in_kernel,
                                         const __u32 capacity)
{
    struct sampler_stack *record =
        bpf_ringbuf_reserve(&ring, sizeof(*record) + (__u64)capacity * SAMPLER_PAGE, 0);

    if (!record)
        return false;

    long kernel_size = in_kernel ? bpf_get_stack(context, record->kernel, sizeof(record->kernel), 0) : 0;
    record->head = plan->head;
    cpu_write_registers(&plan->registers, record->registers);
    record->stack_address = plan->stack_address;
    record->other_address = plan->other_address;
    record->stack_pages = plan->stack_pages;
    record->other_pages = plan->other_pages;
    record->kernel_depth = kernel_size > 0 ? (__u64)kernel_size / sizeof(__u64) : 0;
    record->user = plan->user;
    record->resume_ip = plan->bounds.resume_ip;
    record->resume_sp = plan->bounds.resume_sp;
    record->resume_link = plan->bounds.resume_link;
    read_user(record->code, sizeof(record->code), plan->registers.CPU_IP);
    copy_sections(record, capacity);
    copy_pages(plan, record, capacity);
    bpf_ringbuf_submit(record, wake_flags());
    return true;
}

/* A global function, so that the verifier checks it once, and not for each way that leads to it. */
__noinline int write_planned(struct bpf_perf_event_data *context)
{
    const struct plan *plan = bpf_map_lookup_elem(&plans, &(__u32){0});

    if (!plan)
        return false;

    __u32 pages = planned_pages(plan);
    bool in_kernel = plan->head.type == SAMPLER_BLOCKED || cpu_is_in_kernel(context);

    if (pages <= 2)
        return write_record(context, plan, in_kernel, 2);
    if (pages <= 4)
        return write_record(context, plan, in_kernel, 4);
    if (pages <= 6)
        return write_record(context, plan, in_kernel, 6);
    if (pages <= 8)
        return write_record(context, plan, in_kernel, 8);
    if (pages <= 12)
        return write_record(context, plan, in_kernel, 12);
    if (pages <= 20)
        return write_record(context, plan, in_kernel, 20);
    if (pages <= 48)
        return write_record(context, plan, in_kernel, 48);
    if (pages <= 96)
        return write_record(context, plan, in_kernel, 96);
    if (pages <= 160)
        return write_record(context, plan, in_kernel, 160);
    return write_record(context, plan, in_kernel, SAMPLER_MAX_PAGES);
}

/* Returns whether the ring had room. */
static __always_inline bool capture(struct bpf_perf_event_data *context, const struct sampler_head *head)
{
    struct plan *plan = bpf_map_lookup_elem(&plans, &(__u32){0});
    struct task_struct *task = bpf_get_current_task_btf();
    struct sections *sections = current_sections();

    if (!plan || !sections)
        return false;
    __builtin_memset(plan, 0, sizeof(*plan));
    plan->head = *head;
    sections->size = 0;
    plan_registers(task, plan);
    if (plan->user == SAMPLER_USER_64) {
        const struct chain *chain = add_interpreter_calls(task, head, MAX_FRAMES);

        plan_user_stacks(chain ? chain->stack_start : 0, chain ? chain->stack_end : 0);
    } else if (plan->user == SAMPLER_USER_32) {
        plan_user_stacks(0, 0);
    }
    plan->section_pages = (sections->size + SAMPLER_PAGE - 1) / SAMPLER_PAGE;
    return write_planned(context);
}
