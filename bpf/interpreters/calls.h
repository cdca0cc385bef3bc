/* Adds the calls of the interpreter that the current thread runs, if any, to the sample's sections. */
#pragma once

#include "bpf/interpreters/php.h"
#include "bpf/interpreters/python.h"
#include "bpf/interpreters/ruby.h"

#ifdef __x86_64__
#include "bpf/v8/frames.h"
#endif

#define MAX_FRAMES 2048
#define BATCH_FRAMES 32 /* the verifier follows each turn of a loop, so two short ones are nested */

/* What must be left before a frame is read: its steps, and the one that ends the chain. */
#define STEP_ROOM (4 * sizeof(struct step))

/* On each process's first thread. */
struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct interpreter);
} interpreters SEC(".maps");

static __always_inline const struct interpreter *interpreter_of(struct task_struct *leader,
                                                                const struct mm_struct *memory)
{
    const struct interpreter *found = bpf_task_storage_get(&interpreters, leader, NULL, 0);

    return found && found->start_stack == memory->start_stack && found->end_code == memory->end_code ? found
                                                                                                     : NULL;
}

/* A forked process uses its parent's until it is given its own, and so has names from its first sample. */
static __always_inline const struct interpreter *find_interpreter(struct task_struct *task)
{
    struct task_struct *leader = task->group_leader;
    const struct interpreter *found = interpreter_of(leader, task->mm);

    if (!found && leader->flags & PF_FORKNOEXEC)
        found = interpreter_of(leader->real_parent->group_leader, task->mm);
    return found;
}

__noinline int chain_begin(void)
{
    struct chain *chain = current_chain();

    switch (chain ? chain->interpreter.layout.kind : 0) {
    case INTERPRETER_PYTHON:
        return python_begin(chain);
    case INTERPRETER_RUBY:
        return ruby_begin();
    case INTERPRETER_PHP:
        return php_begin(chain, registers_of(bpf_get_current_task_btf()));
    default:
        return CHAIN_BROKEN;
    }
}

/* Returns whether there is more to do, and else ends the chain. */
__noinline int chain_step(__u64 frames_left)
{
    struct sections *sections = current_sections();
    struct chain *chain = current_chain();

    if (!sections || !chain)
        return false;
    if (frames_left == 0 || sections->size > SAMPLER_SECTIONS_SIZE - STEP_ROOM) {
        add_step(STEP_TOO_DEEP, 0, 0);
        return false;
    }

    __u32 kind = chain->interpreter.layout.kind;
    enum progress progress = kind == INTERPRETER_PYTHON ? python_step(chain)
                             : kind == INTERPRETER_RUBY ? ruby_step(chain)
                                                        : php_step(chain);
    if (chain->block_failed)
        return false;
    if (progress == CHAIN_ENDED)
        add_step(STEP_END, 0, 0);
    return progress == CHAIN_GOES_ON;
}

__noinline int chain_step_batch(__u64 frames_left)
{
    for (__u64 done = 0; done < BATCH_FRAMES; done++)
        if (!chain_step(frames_left - done))
            return false;
    return true;
}

/* most is at most MAX_FRAMES. */
__noinline int chain_walk(__u64 most)
{
    struct sections *sections = current_sections();

    if (!sections || !section_begin(sections, SECTION_CALLS))
        return 0;

    bool goes_on = chain_begin() == CHAIN_GOES_ON;
    if (!goes_on)
        add_step(STEP_END, 0, 0);
    for (__u64 done = 0; goes_on && done <= MAX_FRAMES; done += BATCH_FRAMES)
        goes_on = chain_step_batch(most - done);
    section_end(sections);
    return 0;
}

/* The task must have user memory. most is MAX_FRAMES for a sample, and less where only the digest of the
 * innermost calls is wanted. Returns NULL if the task runs no interpreter. */
static __always_inline const struct chain *add_interpreter_calls(struct task_struct *task,
                                                                 const struct sampler_head *head, __u64 most)
{
    const struct interpreter *interpreter = settings.interpreters ? find_interpreter(task) : NULL;
    struct chain *chain = interpreter ? current_chain() : NULL;

    if (!chain)
        return NULL;
    __builtin_memset(chain, 0, __builtin_offsetof(struct chain, object));
    chain->head = *head;
    chain->interpreter = *interpreter;
    chain->salt = mix(mix(task->group_leader->start_time, task->tgid), task->self_exec_id);
    chain->budget = NEW_CODE_BUDGET;
#ifdef __x86_64__
    if (chain->interpreter.layout.kind == INTERPRETER_V8) {
        v8_walk(most, most == MAX_FRAMES);
        if (most == MAX_FRAMES)
            v8_settle_new_code();
        return chain;
    }
#endif
    chain_walk(most);
    return chain;
}
