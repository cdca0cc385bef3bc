#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "host/bpf_loader.h"
#include "host/process_files.h"
#include "host/request.h"
#include "host/runtime_files.h"
#include "host/tracefs.h"

static int open_event(const struct host_request *request)
{
    struct perf_event_attr attributes = request->attributes;
    bool by_cgroup = request->fd >= 0;

    attributes.size = sizeof(attributes);
    long fd = syscall(SYS_perf_event_open, &attributes, by_cgroup ? request->fd : request->tid, request->cpu,
                      -1, PERF_FLAG_FD_CLOEXEC | (by_cgroup ? PERF_FLAG_PID_CGROUP : 0));
    return fd < 0 ? negative_errno() : (int)fd;
}

static int open_kallsyms(void)
{
    int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);

    return fd < 0 ? negative_errno() : fd;
}

int host_perform(const struct host_request *request)
{
    switch (request->operation) {
    case HOST_OPEN_EVENT:
        return open_event(request);
    case HOST_FIND_TRACEPOINT:
        return tracefs_find_tracepoint(request->text);
    case HOST_LOAD_SAMPLER:
        return bpf_loader_load(&request->sampler);
    case HOST_OPEN_SAMPLER_PART:
        return bpf_loader_part(request->part);
    case HOST_RELEASE_SAMPLER:
        bpf_loader_release();
        return 0;
    case HOST_OPEN_KALLSYMS:
        return open_kallsyms();
    case HOST_OPEN_MAPS:
        return process_open(request->pid, "maps", O_RDONLY);
    case HOST_OPEN_MAPPING:
        return process_open_mapping(&(struct mapped_file){request->pid, request->start, request->end,
                                                          request->device, request->inode, request->text});
    case HOST_OPEN_DEBUG_FILE:
        return process_open_debug_file(request->pid, request->text);
    case HOST_WATCH_RUNTIME:
        return runtime_watch(request->pid);
    case HOST_UNWATCH_RUNTIME:
        return runtime_unwatch(request->ticket);
    case HOST_OPEN_PERF_MAP:
        return runtime_open_perf_map(request->ticket);
    case HOST_OPEN_JITDUMP:
        return runtime_open_jitdump(request->ticket,
                                    &(struct mapped_file){0, request->start, request->end, request->device,
                                                          request->inode, request->text});
    }
    return -EOPNOTSUPP;
}
