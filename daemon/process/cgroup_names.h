/* A thread's cgroup, systemd unit, container and pod, as labels, from the cgroup id in its samples. That
 * works even when the thread has ended. A zeroed table is empty. */
#pragma once

#include "base/hash_map.h"
#include "model/label_set.h"

struct cgroup_names {
    struct hash_map labels; /* by id; NULL for one that was looked for in vain */
    int64_t next_walk;
    uint64_t pods_generation; /* that labels are of */
};

/* pid is a hint: a process that was in it. The result lasts until the next call, and may be NULL. */
struct label_set *cgroup_names_find(struct cgroup_names *names, uint64_t id, uint32_t pid, int64_t now);
void cgroup_names_free(struct cgroup_names *names);

/* For samples without an id: makes one up for the cgroup that the thread is in now. 0 if it has ended. */
uint64_t cgroup_names_read(struct cgroup_names *names, uint32_t pid);

/* A new set, for the cgroup of this path; NULL if path is. */
struct label_set *cgroup_labels_create(const char *path);

/* Takes over a set. If that is of a pod, gives a new one for its cgroup, with what is known of the pod now
 * and no other labels. */
struct label_set *cgroup_labels_renew(struct label_set *labels);
