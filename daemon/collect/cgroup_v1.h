/* Hosts on which the perf_event controller is in a hierarchy of cgroup v1. There, perf samples only that
 * hierarchy's cgroups and numbers its samples by them, while units are known by systemd's own. */
#pragma once

#include "base/macros.h"

/* Whether this is such a host. */
bool cgroup_v1_is_used(void);

/* The path that tells a process's unit on such a host, else NULL. cgroups is the text of /proc/PID/cgroup. */
char *cgroup_v1_path_in(const char *cgroups);
