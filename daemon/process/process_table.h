/* The processes and threads that exist at the time of the last record, kept up from the records alone.
 * A process is (pid, start time, exec count). A zeroed table is empty. */
#pragma once

#include "base/hash_map.h"
#include "model/record.h"
#include "process/address_space.h"
#include "process/places.h"
#include "process/program_state.h"

/* Which of a process's mappings are known to have been there at the time of a sample. */
enum mapping_trust {
    TRUST_ALL,
    TRUST_PROGRAM, /* those that last as long as the program does */
    TRUST_NONE,
};

struct address_range {
    uint64_t start, end;
};

/* The last comparison of a process's mappings with /proc; see unmapping.h. */
struct mapping_check {
    int64_t time, cpu_time;
    size_t count;                         /* of the mappings that it found */
    VECTOR(struct address_range) present; /* those and any since, until the others have been forgotten */
    int64_t last_mapping;                 /* when the process last mapped code */
};

/* From a program's environment; see own_labels.h. */
struct own_labels {
    struct label_set *set;
    unsigned tries;
    bool are_expected; /* they are unread, and the program before this one had some */
};

struct process {
    struct process_facts facts;
    struct address_space space;
    struct thread *threads;
    program_states states;
    int64_t program_start;    /* when it last forked or did exec; 0 if that was not seen */
    struct label_set *labels; /* of the cgroup that one of its threads had last, for a new thread */
    bool described;           /* it has been sampled, and /proc asked for what only it can tell */
    bool in_exec;             /* the new program may not have begun to run */

    /* For a live machine; see rescan.h. */
    int64_t followed_since;    /* space takes the mapping records from then on; 0 if it is in doubt */
    int64_t mapped_since;      /* space is right for the samples from then on */
    int64_t last_held_mapping; /* the time of the newest mapping record that had to wait behind a sample */
    bool kept_program;         /* the last scan found the program that was known before it */
    enum mapping_trust trust;  /* for the sample at hand */
    int64_t next_scan, next_search; /* the earliest, for a doubt and for an address in no mapping */
    bool awaits_file;               /* a sample was in a file that did not answer */
    struct mapping_check check;
    struct own_labels own;
};

struct thread {
    struct thread_facts facts;
    struct process *process;
    struct thread *next, **link; /* in the process's list */
    uint64_t cgroup_id;          /* that facts.labels describe, or 0 */
    uint64_t pods_generation;    /* at which they did */
    int64_t exit_time;           /* 0 while it lives */
    struct places places;
    int64_t next_cgroup_read; /* where samples have no id for it */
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

/* A thread has the labels of its cgroup, and its program's own. Those are set once, and taken over. */
void process_table_set_labels(struct process_table *table, struct thread *thread, struct label_set *labels);
void process_table_set_own_labels(struct process_table *table, struct process *process, param_list *labels);

/* Gives the process and its threads new serials, after a change to its facts. */
void process_table_revise(struct process_table *table, struct process *process);

/* A thread is still sampled for a moment after its exit record, so it is removed only a while later. */
void process_table_sweep(struct process_table *table, int64_t now);
