/* What /proc says of running processes. Any of them may end at any moment, so failure is no error. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"
#include "model/record.h"

/* Appends /proc/PID/NAME, or its first limit bytes. Returns 0 or a negative errno value. */
int procfs_read(uint32_t pid, const char *name, size_t limit, struct buffer *contents);

/* Its arguments, each ended by a NUL, up to limit bytes; none in the middle of exec. */
void procfs_read_arguments(uint32_t pid, size_t limit, struct buffer *arguments);

/* These append. */
void procfs_list_processes(u32_vector *pids);
void procfs_list_threads(uint32_t pid, u32_vector *tids);

struct cpu_times {
    int64_t user, kernel;
};

struct process_stat {
    char name[64];
    char state;
    uint32_t parent_pid;
    uint32_t thread_count;
    int64_t start_time;             /* since boot, to a hundredth of a second */
    struct cpu_times own, children; /* as exact; of the children, those that it has waited for */
};

bool procfs_stat(uint32_t pid, struct process_stat *ret);

/* The present, on the clock of start_time. */
int64_t procfs_now(void);

/* False also for a zombie. */
bool procfs_is_running(uint32_t pid);

/* The pid of a thread's process, or 0 unless that is running. */
uint32_t procfs_process_of(uint32_t tid);

/* Delivers a process as the records that would have described it: found, comm and mmap. */
bool procfs_describe(uint32_t pid, int64_t time, const struct record_sink *sink);

/* Only the last of those. */
void procfs_describe_mappings(uint32_t pid, int64_t time, const struct record_sink *sink);
