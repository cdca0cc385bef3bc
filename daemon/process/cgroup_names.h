/* A process's cgroup, systemd unit and container, from the cgroup id in its samples. That works even when
 * the process has ended. A zeroed table is empty. */
#pragma once

#include "base/hash_map.h"
#include "model/trace.h"

struct cgroup_names {
    struct hash_map paths; /* by id; NULL for one that was looked for in vain */
    int64_t next_walk;
};

/* pid is a hint: a process that was in it. The result lasts until the next call, and may be NULL. */
const char *cgroup_names_path(struct cgroup_names *names, uint64_t id, uint32_t pid, int64_t now);
void cgroup_names_free(struct cgroup_names *names);

/* Sets cgroup, unit and container. */
void process_facts_set_cgroup(struct process_facts *facts, const char *path);
