#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "host/bpf_loader.h"
#include "host/environment.h"
#include "host/interpreter/attach.h"
#include "host/memory_server.h"
#include "host/process_files.h"
#include "host/relay.h"
#include "host/remote_files.h"
#include "host/request.h"
#include "host/runtime_files.h"
#include "host/sleepers.h"
#include "host/tracefs.h"
#include "host/watchdog.h"

static int open_event(const struct host_request *request)
{
    struct perf_event_attr attributes = request->attributes;
    bool by_cgroup = request->fd >= 0;

    /* Breakpoints, probes and signals would let the caller act on other processes, not just watch them. */
    if (attributes.type > PERF_TYPE_RAW || attributes.sigtrap)
        return -EPERM;
    attributes.size = sizeof(attributes);
    long fd = syscall(SYS_perf_event_open, &attributes, by_cgroup ? request->fd : request->tid, request->cpu,
                      -1, PERF_FLAG_FD_CLOEXEC | (by_cgroup ? PERF_FLAG_PID_CGROUP : 0));
    return fd < 0 ? negative_errno() : (int)fd;
}

static int lend_ring(int event_fd, size_t size)
{
    static void *lent = MAP_FAILED;
    static size_t lent_size;

    if (lent != MAP_FAILED)
        munmap(lent, lent_size);
    lent = size > 0 ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, event_fd, 0) : MAP_FAILED;
    lent_size = size;
    return size > 0 && lent == MAP_FAILED ? negative_errno() : 0;
}

/* The service's own /proc has an empty file in its place. */
static int open_kallsyms(void)
{
    int fd = process_open(1, "root/proc/kallsyms", O_RDONLY);

    if (fd < 0)
        fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
    return fd < 0 ? negative_errno() : fd;
}

int host_perform(const struct host_request *request)
{
    switch (request->operation) {
    case HOST_OPEN_EVENT:
        return open_event(request);
    case HOST_LEND_RING:
        return lend_ring(request->fd, request->end);
    case HOST_FIND_TRACEPOINT:
        return tracefs_find_tracepoint(request->text);
    case HOST_LOAD_SAMPLER:
        return bpf_loader_load(&request->sampler);
    case HOST_OPEN_SAMPLER_PART:
        return bpf_loader_part(request->part);
    case HOST_RELEASE_SAMPLER:
        bpf_loader_release();
        return 0;
    case HOST_LIST_WAITS:
        return sleepers_list_waits();
    case HOST_OPEN_SLEEPERS:
        return sleepers_open();
    case HOST_ATTACH_INTERPRETER:
        return interpreter_attach(request->pid, request->start);
    case HOST_OPEN_MEMORY:
        return memory_server_open(request->pid, request->start);
    case HOST_OPEN_KALLSYMS:
        return open_kallsyms();
    case HOST_OPEN_MAPS:
        return process_open(request->pid, "maps", O_RDONLY);
    case HOST_OPEN_LABELS:
        return environment_open_labels(request->pid);
    case HOST_OPEN_MAPPING:
        return watchdog_screen(remote_file_copy(process_open_mapping(&(struct mapped_file){
            request->pid, request->start, request->end, request->device, request->inode, request->text})));
    case HOST_OPEN_DEBUG_FILE:
        return remote_file_copy(process_open_debug_file(request->pid, request->text));
    case HOST_WATCH_RUNTIME:
        return runtime_watch(request->pid);
    case HOST_UNWATCH_RUNTIME:
        return runtime_unwatch(request->ticket);
    case HOST_OPEN_PERF_MAP:
        return relay_if_remote(runtime_open_perf_map(request->ticket));
    case HOST_OPEN_JITDUMP:
        return relay_if_remote(runtime_open_jitdump(
            request->ticket, &(struct mapped_file){0, request->start, request->end, request->device,
                                                   request->inode, request->text}));
    case HOST_LISTEN: /* the supervisor's, which knows the addresses */
        break;
    }
    return -EOPNOTSUPP;
}

bool host_operation_opens(enum host_operation operation)
{
    return operation != HOST_LEND_RING && operation != HOST_LIST_WAITS && operation != HOST_FIND_TRACEPOINT &&
           operation != HOST_LOAD_SAMPLER && operation != HOST_RELEASE_SAMPLER &&
           operation != HOST_ATTACH_INTERPRETER && operation != HOST_WATCH_RUNTIME &&
           operation != HOST_UNWATCH_RUNTIME;
}

void host_reset(void)
{
    lend_ring(-1, 0);
}
