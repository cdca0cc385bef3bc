/* Which processes to sample: some pids and cgroups, or, with neither, the whole host. */
#pragma once

#include "base/error.h"
#include "base/hash_map.h"
#include "base/vector.h"

struct scope_cgroup {
    char *path;
    int fd; /* -1 while there is no such folder */
};

struct scope {
    u32_vector pids;
    VECTOR(struct scope_cgroup) cgroups; /* none of them below another */

    struct hash_map covered; /* by cgroup id: whether it is one of those or below one */
};

/* Drops repeats, and checks that each exists, unless sampling is only being resumed. */
int scope_open(const u32_vector *pids, const string_vector *cgroups, bool is_resumed, struct scope *ret,
               struct error *error);
void scope_close(struct scope *scope);

static inline bool scope_is_host(const struct scope *scope)
{
    return scope->pids.count == 0 && scope->cgroups.count == 0;
}

/* Lets go of cgroups that were removed, and opens those that were made again, as systemd does when it
 * restarts a service. Returns whether anything changed. */
bool scope_follow_cgroups(struct scope *scope);

bool scope_covers_cgroup(struct scope *scope, uint64_t id);

/* Appends the processes that are in the scope now, but for later children of its pids. */
void scope_list_processes(const struct scope *scope, u32_vector *pids);
