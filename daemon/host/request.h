/* The calls of host.h as plain data, without pointers, so that they can cross to another process. */
#pragma once

#include <limits.h>

#include "host/host.h"

enum host_operation {
    HOST_OPEN_EVENT,
    HOST_LEND_RING,
    HOST_FIND_TRACEPOINT,
    HOST_LOAD_SAMPLER,
    HOST_OPEN_SAMPLER_PART,
    HOST_RELEASE_SAMPLER,
    HOST_LIST_WAITS,
    HOST_OPEN_SLEEPERS,
    HOST_ATTACH_INTERPRETER,
    HOST_OPEN_MEMORY,
    HOST_OPEN_KALLSYMS,
    HOST_OPEN_MAPS,
    HOST_OPEN_LABELS,
    HOST_OPEN_MAPPING,
    HOST_OPEN_DEBUG_FILE,
    HOST_WATCH_RUNTIME,
    HOST_UNWATCH_RUNTIME,
    HOST_OPEN_PERF_MAP,
    HOST_OPEN_JITDUMP,
    HOST_LISTEN,
};

struct host_request {
    enum host_operation operation;
    int fd; /* an argument, or -1 */
    uint32_t pid;
    int cpu, tid;
    int ticket;
    uint64_t start, end, device, inode;
    struct perf_event_attr attributes;
    struct sampler_settings sampler;
    unsigned part;
    char text[PATH_MAX];
};

/* Does it, with this process's own privilege. */
int host_perform(const struct host_request *request);

/* Whether a result that is not negative is a descriptor. */
bool host_operation_opens(enum host_operation operation);

/* Lets go of what the parent held for a child, once that has ended. The rest ends with its opener. */
void host_reset(void);
