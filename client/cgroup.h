/* A cgroup for a recorded command. Sampling one covers children too short-lived for sampling by pid. */
#pragma once

#include <sys/types.h>

/* Moves a process into a new child of the caller's cgroup v2. Returns its folder, or NULL if there is no
 * such hierarchy or the caller may not. */
char *cgroup_enclose(pid_t pid);

/* Moves the processes that are left back to the parent, removes the folder and frees its name. */
void cgroup_dissolve(char *folder);
