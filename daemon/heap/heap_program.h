/* One sender's live blocks, with all that is needed to store each again: its stack and its thread.
 *
 * A sender has a process and an address space of its own, apart from those that the kernel's records
 * describe. So it need not be in the daemon's scope, and what it claims touches no other profile. */
#pragma once

#include "heap/heap_blocks.h"
#include "heap/heap_quota.h"
#include "heap/heap_record.h"
#include "process/process_table.h"

struct heap_stack_entry {
    size_t references;
    uint64_t serial;
    enum problem cut;
    struct arena labels;
    size_t cost, depth;
    struct frame frames[];
};

struct heap_thread {
    size_t references;
    struct thread_facts facts;
};

struct heap_block {
    struct heap_stack_entry *stack;
    struct heap_thread *thread;
    uint64_t count, weight;
};

struct heap_program {
    struct process_table table;      /* of this one process */
    struct label_set *cgroup_labels; /* those of the process, without its own */
    uint64_t pods_generation;        /* that they are of */
    struct process *process;
    struct heap_account *account;
    bool has_own_tids; /* it is in another PID namespace */
    uint64_t lost_frees;

    struct heap_blocks blocks;
    struct hash_map stacks;  /* by the sender's keys */
    struct hash_map threads; /* by a hash of the claimed id and name */
    struct hash_map files;   /* taken from the account */
    size_t spare_threads;    /* that no block has */
    size_t mapping_cost;
};

/* From a sender's first record. known is the process as the kernel's records have it, or NULL. */
struct heap_program *heap_program_create(const struct record *record, const struct process *known,
                                         struct heap_quotas *quotas, const struct trace_sink *sink);
void heap_program_destroy(struct heap_program *program);

/* These three fail, and keep nothing, if the user's share is used up. */
bool heap_program_admit_mapping(struct heap_program *program, const struct mmap_record *mapping);
bool heap_program_add_stack(struct heap_program *program, uint64_t key, const frame_vector *frames,
                            enum problem cut);

/* Also fails if the stack is unknown. The caller is to put the block into blocks. */
struct heap_block *heap_program_make_block(struct heap_program *program, const struct heap_record *record);

/* Takes it out of blocks. */
void heap_program_remove_block(struct heap_program *program, uint64_t number);

void heap_program_forget_stacks(struct heap_program *program);
