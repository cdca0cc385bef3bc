/* The processes and threads that exist at the time of the last record, kept up from the records alone.
 * A process is (pid, start time, exec count). A zeroed table is empty. */
#pragma once

#include "base/hash_map.h"
#include "model/record.h"
#include "process/address_space.h"
#include "process/places.h"
#include "process/program_state.h"

struct process {
    struct process_facts facts;
    struct address_space space;
    struct thread *threads;
    program_states states;
    int64_t program_start;    /* when it last forked or did exec; 0 if that was not seen */
    struct label_set *labels; /* the newest of any of its threads, with which a new thread begins */
    bool described;           /* facts has what only /proc can tell */
    bool in_exec;             /* the new program may not have begun to run */
    int64_t last_scan;        /* when it was last read from /proc */
};

struct thread {
    struct thread_facts facts;
    struct process *process;
    struct thread *next, **link; /* in the process's list */
    uint64_t cgroup_id;          /* that facts.labels describe, or 0 */
    int64_t exit_time;           /* 0 while it lives */
    place_vector places;
};

struct process_table {
    struct hash_map processes, threads;
    uint64_t last_serial;
    int64_t now;       /* of the last record or sweep */
    u32_vector exited; /* tids, in the order in which they did */
};

void process_table_free(struct process_table *table);

/* Takes a comm, fork, found or exit record. */
void process_table_apply(struct process_table *table, const struct record *record);

/* These add what is missing, so that a sample always has someone to belong to. */
struct process *process_table_process(struct process_table *table, uint32_t pid);
struct thread *process_table_thread(struct process_table *table, uint32_t pid, uint32_t tid);

void process_table_set_labels(struct process_table *table, struct thread *thread, struct label_set *labels);

/* Gives the process and its threads new serials, after a change to its facts. */
void process_table_revise(struct process_table *table, struct process *process);

/* A thread is still sampled for a moment after its exit record, so it is removed only a while later. */
void process_table_sweep(struct process_table *table, int64_t now);
