/* The cgroups that `record` samples. Sampling one covers children too short-lived for sampling by pid. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* The folder of a running systemd unit. The name may lack ".service". */
int cgroup_find_unit(const char *unit, char **ret, struct error *error);

/* Moves a process into a new child of the caller's cgroup v2. Returns its folder, or NULL if there is no
 * such hierarchy or the caller may not. */
char *cgroup_enclose(pid_t pid);

/* Moves the processes that are left back to the parent, removes the folder and frees its name. */
void cgroup_dissolve(char *folder);
