#include "host/memory_server.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "host/interpreter/exports.h"
#include "host/process_files.h"
#include "host/socket_thread.h"

#define MAX_SERVERS 1024

static unsigned allowed_kinds = ~0U;
static atomic_uint server_count;

/* Which virtual machine an ELF file holds, or CODE_NATIVE. */
static enum code_kind virtual_machine_identify(int fd)
{
    struct exports exports;
    bool is_hotspot = exports_open(fd, &exports) && exports.machine == EM_X86_64 &&
                      exports_find(&exports, "gHotSpotVMStructs");

    return is_hotspot ? CODE_JVM : CODE_NATIVE;
}

void virtual_machines_allow(unsigned kinds)
{
    allowed_kinds = kinds;
}

/* Whether a process has the code of an allowed virtual machine mapped at an address. */
static bool virtual_machine_is_at(uint32_t pid, uint64_t address)
{
    uint64_t origin;
    AUTO_CLOSE int fd = process_open_code_at(pid, address, &origin);
    enum code_kind kind = fd < 0 ? CODE_NATIVE : virtual_machine_identify(fd);

    return kind != CODE_NATIVE && allowed_kinds & 1U << kind;
}

/* False once the socket is closed. */
static bool answer_question(int socket, int memory)
{
    uint64_t addresses[MEMORY_QUESTION_BLOCKS];
    ssize_t size = recv(socket, addresses, sizeof(addresses), 0);

    if (size < (ssize_t)sizeof(*addresses))
        return false;

    size_t count = (size_t)size / sizeof(*addresses);
    AUTO_FREE struct memory_block *blocks = xcalloc(count, sizeof(*blocks));
    for (size_t i = 0; i < count; i++) {
        struct memory_block *block = &blocks[i];

        block->address = addresses[i];
        block->time = clock_monotonic();
        block->is_readable =
            pread(memory, block->bytes, MEMORY_BLOCK_SIZE, (off_t)addresses[i]) == MEMORY_BLOCK_SIZE;
    }
    return send(socket, blocks, count * sizeof(*blocks), MSG_NOSIGNAL) > 0;
}

static void serve(int socket, int memory)
{
    while (answer_question(socket, memory))
        continue;
    server_count--;
}

int memory_server_open(uint32_t pid, uint64_t address)
{
    /* The descriptor stays with the memory that the process has as it is opened, whatever it runs later. It
     * may exec at any moment, so both sides of that are checked. */
    AUTO_CLOSE int memory = virtual_machine_is_at(pid, address) ? process_open(pid, "mem", O_RDONLY) : -EPERM;
    int ends[2];

    if (memory < 0 || !virtual_machine_is_at(pid, address))
        return -EPERM;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return negative_errno();

    AUTO_CLOSE int theirs = ends[0], ours = ends[1];
    if (server_count++ >= MAX_SERVERS ||
        socket_thread_start("perfconv-memory", serve, take_fd(&ours), take_fd(&memory)) < 0) {
        server_count--;
        return -EAGAIN;
    }
    return take_fd(&theirs);
}
