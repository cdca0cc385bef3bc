/* The CPU time that the kernel has accounted to some processes and their later children. A child's time is
 * read from the child while it lives, and what is left of it from its parent once that has waited for it. */
#pragma once

#include "base/hash_map.h"
#include "collect/procfs.h"

struct family_times {
    struct cpu_times total; /* since the start */
    int64_t start_time;
    VECTOR(struct family_member) members; /* most parents before their children */
    struct hash_map positions;            /* in members, by pid */
    u32_vector outsiders;                 /* children from before the start, which are not sampled */
};

void family_times_start(struct family_times *family, const u32_vector *pids);
void family_times_free(struct family_times *family);

/* Adds a process, unless it is known. One that is never added counts once it has ended. */
void family_times_add(struct family_times *family, uint32_t pid);

/* Brings total up to date. */
void family_times_read(struct family_times *family);
