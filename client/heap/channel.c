#include "client/heap/channel.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "client/heap/apart.h"
#include "client/heap/cpu.h"
#include "client/heap/table.h"

#define LOOK_INTERVAL SECOND
#define OFFER_INTERVAL (10 * SECOND)
#define PATIENCE (5 * SECOND)
#define NAP (200 * MICROSECOND)

/* How full the ring is when the daemon is woken. */
#define WAKE_LEVEL (HEAP_RING_SIZE / 16)

static int64_t read_clock(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static struct sockaddr_un address_of(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    memcpy(address.sun_path, path, strnlen(path, sizeof(address.sun_path) - 1));
    return address;
}

/* Never waits. Returns a descriptor, or -1. */
static long dial(const char *path)
{
    struct sockaddr_un address = address_of(path);
    long fd = syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0 || syscall(SYS_connect, fd, &address, sizeof(address)) == 0)
        return fd;
    syscall(SYS_close, fd);
    return -1;
}

/* Stacks give away the layout of the address space, and in /tmp anyone can take a name that is free. */
static bool is_trusted(long connection, const char *path)
{
    struct sockaddr_un folder = address_of(path);
    char *slash = strrchr(folder.sun_path, '/');
    struct ucred peer = {0};
    struct stat status = {0};

    if (syscall(SYS_getsockopt, connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0)
        return false;
    if (slash)
        slash[1] = '\0';
    return peer.uid == 0 || peer.uid == geteuid() ||
           (syscall(SYS_newfstatat, AT_FDCWD, slash ? folder.sun_path : ".", &status, 0) == 0 &&
            status.st_uid == peer.uid);
}

static bool send_descriptor(long connection, int fd)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(fd))];
    } control = {.space = {0}};
    struct iovec greeting = {(void *)HEAP_GREETING, sizeof(HEAP_GREETING)};
    struct msghdr message = {
        .msg_iov = &greeting, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof(control)};

    control.header.cmsg_len = CMSG_LEN(sizeof(fd));
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
    return syscall(SYS_sendmsg, connection, &message, MSG_NOSIGNAL) > 0;
}

static struct heap_ring *map_ring(int fd)
{
    struct rlimit file_size;

    /* Passing that limit would raise SIGXFSZ. */
    if (getrlimit(RLIMIT_FSIZE, &file_size) < 0 || file_size.rlim_cur < sizeof(struct heap_ring) ||
        syscall(SYS_ftruncate, fd, sizeof(struct heap_ring)) < 0 ||
        syscall(SYS_fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0 ||
        syscall(SYS_flock, fd, LOCK_SH | LOCK_NB) < 0)
        return NULL;

    long ring = syscall(SYS_mmap, NULL, sizeof(struct heap_ring), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0L);
    if (ring == -1)
        return NULL;
    syscall(SYS_madvise, ring, sizeof(struct heap_ring), MADV_DONTFORK);
    return (struct heap_ring *)ring; // NOLINT(performance-no-int-to-ptr)
}

/* Replaces the channel's ring with one that it has given to the daemon. */
static bool offer_ring(void *argument)
{
    struct channel *channel = argument;
    const char *path = channel->path;
    long connection = dial(path);
    int fd = connection >= 0 && is_trusted(connection, path)
                 ? (int)syscall(SYS_memfd_create, "perfconv-heap", MFD_CLOEXEC | MFD_ALLOW_SEALING)
                 : -1;
    struct heap_ring *ring = fd >= 0 ? map_ring(fd) : NULL;

    if (ring && !send_descriptor(connection, fd))
        pages_free(TAKE(ring), sizeof(*ring));
    if (fd >= 0)
        syscall(SYS_close, fd);
    if (connection >= 0)
        syscall(SYS_close, connection);
    if (!ring)
        return false;
    pages_free(channel->ring, sizeof(*ring));
    channel->ring = ring;
    return true;
}

/* A daemon that starts makes a new socket. 0 if there is none. */
static uint64_t identify_socket(const char *path)
{
    struct stat status = {0};

    if (syscall(SYS_newfstatat, AT_FDCWD, path, &status, 0) < 0)
        return 0;
    return hash_u64(status.st_ino ^ (uint64_t)(status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec)
                                        << 8) |
           1;
}

bool channel_refresh(struct channel *channel, bool (*must_not_connect)(void))
{
    uint64_t cycles = cpu_ticks();

    /* Records that come within a moment share a reading of the clock. */
    if (cycles - channel->now_in_cycles >= cpu_ticks_in_a_moment()) {
        channel->now_in_cycles = cycles;
        channel->now = read_clock();
    }
    if (channel->now < channel->next_look)
        return false;
    channel->next_look = channel->now + LOOK_INTERVAL;

    uint64_t identity = identify_socket(channel->path);
    bool is_same = channel->ring && identity == channel->socket_identity;
    if (identity == 0 || (is_same && (!channel->ring->refused || channel->now < channel->next_offer)))
        return false;

    if (must_not_connect() || !run_apart(offer_ring, channel))
        return false;
    channel->head = channel->woken_at = channel->stalled_at = 0;
    channel->socket_identity = identity;
    channel->next_offer = channel->now + OFFER_INTERVAL;
    return true;
}

/* Acquires, so that the daemon has finished reading what is then overwritten. */
static uint64_t read_tail(const struct channel *channel)
{
    return atomic_load_explicit(&channel->ring->tail, memory_order_acquire);
}

static bool wake_daemon(void *argument)
{
    const struct channel *channel = argument;
    long connection = dial(channel->path);

    return connection >= 0 && syscall(SYS_close, connection) == 0;
}

/* Returns once the daemon has read something; or false if it is gone, or seems to be stopped. */
static bool wait_for_daemon(struct channel *channel, uint64_t tail)
{
    if (!channel->patient || channel->ring->refused || channel->stalled_at == tail + 1)
        return false;
    if (run_apart(wake_daemon, channel))
        for (int64_t end = read_clock() + PATIENCE; read_tail(channel) == tail && read_clock() < end;)
            syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NAP}, NULL);
    channel->stalled_at = tail + 1;
    return read_tail(channel) != tail;
}

static bool make_room(struct channel *channel, size_t size, size_t limit)
{
    uint64_t tail;

    while (channel->head + size - (tail = read_tail(channel)) > limit)
        if (!wait_for_daemon(channel, tail))
            return false;
    if (channel->head - tail >= WAKE_LEVEL && channel->woken_at != tail + 1) {
        channel->woken_at = tail + 1;
        run_apart(wake_daemon, channel);
    }
    return true;
}

static void append(struct channel *channel, const void *data, size_t size)
{
    size_t offset = channel->head % HEAP_RING_SIZE, first = MIN(size, HEAP_RING_SIZE - offset);

    if (first > 0)
        memcpy(channel->ring->data + offset, data, first);
    if (size > first)
        memcpy(channel->ring->data, (const uint8_t *)data + first, size - first);
    channel->head += size;
}

/* How full the ring may get. A missing free makes a leak where there is none, and a block that has outlived
 * its first chance may be a real one; an allocation that is soon freed matters least. */
static size_t limit_for(enum heap_message_type type)
{
    return HEAP_RING_SIZE / 8 * (type == HEAP_FREE ? 8 : type == HEAP_ALLOCATION ? 4 : 5);
}

bool channel_send(struct channel *channel, enum heap_message_type type, const void *body, size_t size,
                  const void *rest, size_t rest_size)
{
    struct heap_header header = {type, (uint32_t)(sizeof(header) + size + rest_size), channel->now};

    if (!channel->ring || !make_room(channel, header.size, limit_for(type)))
        return false;
    append(channel, &header, sizeof(header));
    append(channel, body, size);
    append(channel, rest, rest_size);
    atomic_store_explicit(&channel->ring->head, channel->head, memory_order_release);
    return true;
}
