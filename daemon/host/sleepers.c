#include "host/sleepers.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "host/process_files.h"
#include "host/socket_thread.h"

#define LARGEST_COPY ((uint64_t)SAMPLER_STACK_PAGES * SAMPLER_PAGE)

static struct sleeper_parts kept = {-1, -1, -1};

static void keep(int *copy, int fd)
{
    closep(copy);
    *copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

void sleepers_use(struct sleeper_parts parts)
{
    keep(&kept.list_link, parts.list_link);
    keep(&kept.find_link, parts.find_link);
    keep(&kept.processes, parts.processes);
}

int sleepers_list_waits(void)
{
    AUTO_CLOSE int iterator = bpf_iter_create(kept.list_link);
    char nothing;

    return iterator < 0 || read(iterator, &nothing, 1) < 0 ? negative_errno() : 0;
}

static bool receive_processes(int socket)
{
    uint32_t pid;

    while (bpf_map_get_next_key(kept.processes, NULL, &pid) == 0 &&
           bpf_map_delete_elem(kept.processes, &pid) == 0)
        continue;
    while (recv(socket, &pid, sizeof(pid), MSG_WAITALL) == sizeof(pid)) {
        if (pid == 0)
            return true;
        (void)bpf_map_update_elem(kept.processes, &pid, &pid, BPF_ANY);
    }
    return false;
}

/* The two usual cases of find_stack_bounds() in bpf/stack_bounds.h. */
static uint64_t top_of_stack(const struct sampler_sleeper *sleeper, int memory, uint64_t sp)
{
    uint64_t pointer = sleeper->thread_pointer, word;

    if (pointer - sp < LARGEST_STACK && pread(memory, &word, sizeof(word), (off_t)pointer) == sizeof(word) &&
        (word == pointer || arch_native() != &arch_x86_64))
        return pointer;
    return sleeper->main_top - sp < LARGEST_STACK ? sleeper->main_top : sp + GUESSED_SIZE;
}

static uint64_t number_after(const char *text, const char *key)
{
    const char *found = strstr(text, key);

    return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

static bool has_not_run(const struct sampler_sleeper *sleeper)
{
    char name[64], status[8 * KIB];

    snprintf(name, sizeof(name), "task/%" PRIu32 "/status", sleeper->stack.head.tid);

    AUTO_CLOSE int fd = process_open(sleeper->stack.head.pid, name, O_RDONLY);
    ssize_t size = fd < 0 ? -1 : read(fd, status, sizeof(status) - 1);
    status[MAX(size, 0)] = '\0';
    return size > 0 && !strstr(status, "\nState:\tR") &&
           number_after(status, "\nvoluntary_ctxt_switches:") +
                   number_after(status, "\nnonvoluntary_ctxt_switches:") ==
               sleeper->switches;
}

/* Returns how many pages hold the stack as it was at the sleeper's time. */
static uint16_t copy_stack(struct sampler_sleeper *sleeper, uint8_t *pages)
{
    AUTO_CLOSE int memory = process_open(sleeper->stack.head.pid, "mem", O_RDONLY);
    uint64_t sp = sleeper->stack.registers[arch_native()->sp], bottom = sp - sp % SAMPLER_PAGE;

    if (memory < 0 || sleeper->stack.user == SAMPLER_USER_NONE)
        return 0;

    uint64_t wanted =
        (top_of_stack(sleeper, memory, sp) - bottom + SAMPLER_PAGE - 1) / SAMPLER_PAGE * SAMPLER_PAGE;
    ssize_t size = pread(memory, pages, MIN(wanted, LARGEST_COPY), (off_t)bottom);
    sleeper->stack.stack_address = bottom;
    return size > 0 && has_not_run(sleeper) ? (uint16_t)(size / SAMPLER_PAGE) : 0;
}

static bool send_all(int socket, const void *data, size_t size)
{
    return size == 0 || send(socket, data, size, MSG_NOSIGNAL) == (ssize_t)size;
}

/* The program runs only as far as is read, so each stack is copied right after its registers. */
static void serve(int socket, int no_file)
{
    AUTO_CLOSE int iterator = receive_processes(socket) ? bpf_iter_create(kept.find_link) : -1;
    AUTO_FREE uint8_t *pages = xcalloc(1, LARGEST_COPY);
    struct sampler_sleeper sleeper;

    (void)no_file;
    while (iterator >= 0 && read(iterator, &sleeper, sizeof(sleeper)) == sizeof(sleeper)) {
        sleeper.stack.stack_pages = copy_stack(&sleeper, pages);
        if (!send_all(socket, &sleeper.stack, sizeof(sleeper.stack)) ||
            !send_all(socket, pages, (size_t)sleeper.stack.stack_pages * SAMPLER_PAGE))
            break;
    }
}

int sleepers_open(void)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return negative_errno();

    AUTO_CLOSE int theirs = ends[0];
    if (socket_thread_start("perfconv-asleep", serve, ends[1], -1) < 0)
        return -EAGAIN;
    return take_fd(&theirs);
}
