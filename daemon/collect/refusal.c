#include "collect/refusal.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"

long kernel_setting(const char *name, long fallback)
{
    char path[96], line[32];

    snprintf(path, sizeof(path), "/proc/sys/kernel/%s", name);
    return file_read_line(path, line, sizeof(line)) < 0 ? fallback : strtol(line, NULL, 10);
}

static int explain_permission(const char *event, const struct perf_event_attr *attributes,
                              const struct event_target *target, struct error *error)
{
    long paranoid = kernel_setting("perf_event_paranoid", 2);

    if (paranoid > 2)
        return error_set(
            error, -EACCES,
            "cannot sample: kernel.perf_event_paranoid is %ld and the process lacks CAP_SYS_ADMIN; "
            "run as root or lower it to 2",
            paranoid);
    if (target->tid < 0 && paranoid > 0)
        return error_set(
            error, -EACCES,
            "cannot sample %s: kernel.perf_event_paranoid is %ld and the process lacks CAP_PERFMON; "
            "run as root, or sample a process of your own with --pid",
            target->cgroup_fd >= 0 ? "a cgroup" : "the whole host", paranoid);
    if (!attributes->exclude_kernel && paranoid > 1)
        return error_set(error, -EACCES,
                         "cannot sample %s in the kernel: kernel.perf_event_paranoid is %ld and the process "
                         "lacks CAP_PERFMON; run as root or lower it to 1",
                         event, paranoid);
    if (target->tid > 0)
        return error_set(error, -EACCES,
                         "cannot sample pid %d: permission denied, as it is another user's or privileged; "
                         "run as root",
                         target->tid);
    return error_set(error, -EACCES,
                     "cannot sample %s: permission denied; a container or a security module forbids "
                     "perf_event_open",
                     event);
}

int refusal_explain(int code, const char *event, const struct perf_event_attr *attributes,
                    const struct event_target *target, struct error *error)
{
    bool hardware = attributes->type != PERF_TYPE_SOFTWARE && attributes->type != PERF_TYPE_TRACEPOINT;

    if (code == -EACCES || code == -EPERM)
        return explain_permission(event, attributes, target, error);
    if (hardware && (code == -ENOENT || code == -EOPNOTSUPP || code == -ENODEV || code == -EINVAL))
        return error_set(error, -EOPNOTSUPP,
                         "cannot sample %s: this machine has no hardware counter (PMU) that can, as is usual "
                         "in a virtual machine; use cpu-clock",
                         event);
    if (target->cgroup_fd >= 0 && (code == -ENOENT || code == -EBADF))
        return error_set(error, -EOPNOTSUPP,
                         "cannot sample a cgroup that lacks the perf_event controller; with cgroup v1, "
                         "choose one in /sys/fs/cgroup/perf_event");
    if (code == -EMFILE)
        return error_set(error, code,
                         "cannot sample %s: out of file descriptors, as a pid takes one for each thread, CPU "
                         "and event; use --cgroup, or raise `ulimit -Hn` (LimitNOFILE in the unit)",
                         event);
    return error_set(error, code == -EINVAL ? -EOPNOTSUPP : code, "cannot sample %s: perf_event_open: %s",
                     event, strerror(-code));
}
