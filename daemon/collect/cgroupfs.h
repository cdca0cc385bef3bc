/* The cgroup v2 hierarchy. A cgroup's id, as samples carry it, is the inode number of its folder. */
#pragma once

#include "base/vector.h"

/* Calls visit for a folder and each below it. relative is "" for the first, else starts with a slash. */
typedef void (*cgroup_visitor)(void *context, int folder_fd, uint64_t id, const char *relative);
void cgroupfs_walk(int folder_fd, cgroup_visitor visit, void *context);

/* Appends the processes in a cgroup and below it. */
void cgroupfs_list_processes(int folder_fd, u32_vector *pids);

/* Opens the top of the hierarchy, wherever it is mounted. Returns a descriptor or a negative errno value. */
int cgroupfs_open_root(void);

/* The path of the cgroup that a process is in now, from that top, to be freed; or NULL. */
char *cgroupfs_path_of(uint32_t pid);

/* Why some cgroups cannot be seen, and the remedy; or NULL. */
const char *cgroupfs_explain_view(void);
