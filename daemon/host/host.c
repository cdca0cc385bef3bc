#include "host/host.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.h"
#include "host/channel.h"
#include "host/descriptors.h"

static int submit(struct host_request *request, const char *text, int fd)
{
    if (strlen(text) >= sizeof(request->text))
        return -ENAMETOOLONG;
    text_copy(request->text, sizeof(request->text), text);
    request->fd = fd;
    return channel_submit(request);
}

int host_open_event(const struct perf_event_attr *attributes, const struct event_target *target)
{
    struct host_request request = {HOST_OPEN_EVENT, .cpu = target->cpu, .tid = target->tid,
                                   .attributes = *attributes};

    return submit(&request, "", target->cgroup_fd);
}

int host_lend_ring(int event_fd, size_t size)
{
    return submit(&(struct host_request){HOST_LEND_RING, .end = size}, "", event_fd);
}

int host_find_tracepoint(const char *name)
{
    return submit(&(struct host_request){.operation = HOST_FIND_TRACEPOINT}, name, -1);
}

int host_load_sampler(const struct sampler_settings *settings)
{
    return submit(&(struct host_request){HOST_LOAD_SAMPLER, .sampler = *settings}, "", -1);
}

int host_open_sampler_part(unsigned part)
{
    return submit(&(struct host_request){HOST_OPEN_SAMPLER_PART, .part = part}, "", -1);
}

void host_release_sampler(void)
{
    (void)submit(&(struct host_request){.operation = HOST_RELEASE_SAMPLER}, "", -1);
}

int host_list_waits(void)
{
    return submit(&(struct host_request){.operation = HOST_LIST_WAITS}, "", -1);
}

int host_open_sleepers(void)
{
    return submit(&(struct host_request){.operation = HOST_OPEN_SLEEPERS}, "", -1);
}

int host_attach_interpreter(uint32_t pid, uint64_t address)
{
    return submit(&(struct host_request){HOST_ATTACH_INTERPRETER, .pid = pid, .start = address}, "", -1);
}

int host_open_memory(uint32_t pid, uint64_t address)
{
    return submit(&(struct host_request){HOST_OPEN_MEMORY, .pid = pid, .start = address}, "", -1);
}

int host_open_kallsyms(void)
{
    return submit(&(struct host_request){.operation = HOST_OPEN_KALLSYMS}, "", -1);
}

int host_open_maps(uint32_t pid)
{
    return submit(&(struct host_request){HOST_OPEN_MAPS, .pid = pid}, "", -1);
}

int host_open_labels(uint32_t pid)
{
    return submit(&(struct host_request){HOST_OPEN_LABELS, .pid = pid}, "", -1);
}

int host_open_mapping(const struct mapped_file *file)
{
    struct host_request request = {HOST_OPEN_MAPPING, .pid = file->pid,       .start = file->start,
                                   .end = file->end,  .device = file->device, .inode = file->inode};

    return descriptors_ration(submit(&request, file->path, -1));
}

bool host_gave_copy(int fd, const struct mapped_file *file)
{
    struct stat status;

    /* Only files in memory have seals. */
    return fcntl(fd, F_GET_SEALS) > 0 && fstat(fd, &status) == 0 && status.st_dev != file->device;
}

int host_open_debug_file(uint32_t pid, const char *path)
{
    return submit(&(struct host_request){HOST_OPEN_DEBUG_FILE, .pid = pid}, path, -1);
}

int host_watch_runtime(uint32_t pid)
{
    return submit(&(struct host_request){HOST_WATCH_RUNTIME, .pid = pid}, "", -1);
}

void host_unwatch_runtime(int ticket)
{
    submit(&(struct host_request){HOST_UNWATCH_RUNTIME, .ticket = ticket}, "", -1);
}

int host_open_perf_map(int ticket)
{
    return descriptors_ration(submit(&(struct host_request){HOST_OPEN_PERF_MAP, .ticket = ticket}, "", -1));
}

int host_open_jitdump(int ticket, const struct mapped_file *file)
{
    struct host_request request = {HOST_OPEN_JITDUMP, .ticket = ticket,       .start = file->start,
                                   .end = file->end,  .device = file->device, .inode = file->inode};

    return descriptors_ration(submit(&request, file->path, -1));
}

int host_listen(enum host_socket which)
{
    return submit(&(struct host_request){HOST_LISTEN, .part = which}, "", -1);
}
