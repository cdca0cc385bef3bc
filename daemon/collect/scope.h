/* Which processes to sample: some pids and cgroups, or, with neither, the whole host. */
#pragma once

#include "base/error.h"
#include "base/hash_map.h"
#include "base/vector.h"

struct scope {
    u32_vector pids;
    VECTOR(int) cgroups; /* open folders, none of them below another */

    struct hash_map covered; /* by cgroup id: whether it is one of those or below one */
};

/* Checks that each exists, and drops repeats. */
int scope_open(const u32_vector *pids, const string_vector *cgroups, struct scope *ret, struct error *error);
void scope_close(struct scope *scope);

static inline bool scope_is_host(const struct scope *scope)
{
    return scope->pids.count == 0 && scope->cgroups.count == 0;
}

bool scope_covers_cgroup(struct scope *scope, uint64_t id);

/* Appends the processes that are in the scope now, but for later children of its pids. */
void scope_list_processes(const struct scope *scope, u32_vector *pids);
