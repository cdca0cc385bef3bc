/* Everything that needs privilege. The rest of the daemon gets descriptors from here, and reads them with
 * none. In the service these calls go to the parent process or to the opener. Any thread may call.
 * Functions return a descriptor or a negative errno value, which is -ETIMEDOUT if a file system is slow to
 * answer: ask again later. */
#pragma once

#include <linux/perf_event.h>

#include "base/macros.h"
#include "bpf/sampler.h"

/* What a perf event watches. */
struct event_target {
    int cpu;
    int tid;       /* one thread, 0 for the daemon itself, or -1 */
    int cgroup_fd; /* a cgroup's folder, or -1; with neither, the whole CPU */
};

int host_open_event(const struct perf_event_attr *attributes, const struct event_target *target);

/* Mapping an event's ring first is what counts against the limit on locked memory. This does that, and keeps
 * it mapped until the next call, so that the caller can map it too. A size of 0 only lets go. Returns 0. */
int host_lend_ring(int event_fd, size_t size);

/* Returns the number that tracefs gives to SYSTEM:NAME, mounted or not. -ENOENT if there is none. */
int host_find_tracepoint(const char *name);

/* What the daemon holds of the BPF sampler. The first parts are the programs of its slots. */
enum {
    SAMPLER_PART_RING = SAMPLER_SLOTS,
    SAMPLER_PART_COUNTERS,
    SAMPLER_PART_SENT_CODES,
    SAMPLER_PART_LEAVE_CPU,
    SAMPLER_PART_SWITCH_LINK,
    SAMPLER_PART_COUNT
};

/* Load it, open its parts, and release it: it then lives as long as those descriptors. Loading returns 0. */
int host_load_sampler(const struct sampler_settings *settings);
int host_open_sampler_part(unsigned part);
void host_release_sampler(void);

/* Has the sampler write a record to its ring for each wait that is going on. Returns 0. */
int host_list_waits(void);

/* A stream socket. Send it 32-bit pids, and then a 0. The sampler begins a wait for each of their threads
 * that is asleep and that it has never seen, and the socket gives a SAMPLER_BLOCKED record for each. */
int host_open_sleepers(void);

/* Has the sampler read the calls of the interpreter whose code a process has mapped at an address, until its
 * next exec. Returns 0, or -EPERM unless that is an interpreter which is known and allowed. */
int host_attach_interpreter(uint32_t pid, uint64_t address);

/* A socket on which to ask for the memory of a process, until its next exec: see memory_server.h. -EPERM
 * unless it has the code of a virtual machine that is known and allowed at that address. */
int host_open_memory(uint32_t pid, uint64_t address);

int host_open_kallsyms(void);

/* /proc/PID/maps. The other files that the daemon reads there are open to everyone. */
int host_open_maps(uint32_t pid);

/* The value of a process's PERFCONV_LABELS, cut to this size. -ENODATA if it has none, and -EAGAIN if its
 * environment is empty, as in the middle of exec. */
#define HOST_MAX_LABELS_TEXT (4 * KIB)
int host_open_labels(uint32_t pid);

/* A file that a process has mapped, as the kernel described it. */
struct mapped_file {
    uint32_t pid;
    uint64_t start, end;
    uint64_t device, inode;
    const char *path;
};

/* Opens that very file, even if it was deleted or is in a container; after the process has gone, whatever
 * file at that path has that inode. Only ELF files are opened, and -EKEYREJECTED says that the file has
 * crashed the daemon before. A remote file comes as a copy, which does not follow changes. */
int host_open_mapping(const struct mapped_file *file);
bool host_gave_copy(int fd, const struct mapped_file *file);

/* An ELF file by its absolute path, under the process's root if it is there, else under the host's. */
int host_open_debug_file(uint32_t pid, const char *path);

/* Notes who a process is and holds its /tmp, so that its files can be opened even after it has gone. Returns
 * a ticket for the calls below, not a descriptor. */
int host_watch_runtime(uint32_t pid);
void host_unwatch_runtime(int ticket);

/* Its /tmp/perf-PID.map, and the jitdump file that it has mapped. -EPERM unless that is a regular file of the
 * process's user, with such a name and no other link. A remote file comes as a relay: see relay.h. */
int host_open_perf_map(int ticket);
int host_open_jitdump(int ticket, const struct mapped_file *file);

enum host_socket {
    HOST_SOCKET_HEAP,
    HOST_SOCKET_SCRAPE,
    HOST_SOCKET_QUERIES, /* ask for this last: it tells the service manager that the daemon is ready */
    HOST_SOCKET_COUNT
};

/* A listening socket of the service. If that fails, the reason has been logged. */
int host_listen(enum host_socket which);
