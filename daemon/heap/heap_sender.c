#include "heap/heap_sender.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77 /* Linux 6.5 */
#endif

/* More records than a process can lose between two polls. It keeps a lie from overflowing the totals. */
#define MAX_LOSS (16 * MIB)

#define RELEASE_STEP (32 * KIB)

/* Only a memfd has seals. Its size must stay, and huge pages can fail to appear, or reading would fault. */
static bool is_safe_to_map(int fd)
{
    int seals = fcntl(fd, F_GET_SEALS);
    struct statfs filesystem;
    struct stat status;

    return seals >= 0 && (seals & F_SEAL_SHRINK) && (seals & F_SEAL_GROW) && fstatfs(fd, &filesystem) == 0 &&
           filesystem.f_type == TMPFS_MAGIC && fstat(fd, &status) == 0 &&
           status.st_size == sizeof(struct heap_ring);
}

int heap_greeting_receive(int connection)
{
    union {
        struct cmsghdr header;
        char space[CMSG_LEN(sizeof(int))];
    } control = {.space = {0}};
    char text[sizeof(HEAP_GREETING) + 1];

    /* The length is not padded, so the kernel drops any descriptor after the first. */
    struct msghdr message = {.msg_iov = &(struct iovec){text, sizeof(text)},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof(control.space)};
    ssize_t size = recvmsg(connection, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    AUTO_CLOSE int fd = -1;

    if (size >= 0 && control.header.cmsg_level == SOL_SOCKET && control.header.cmsg_type == SCM_RIGHTS &&
        control.header.cmsg_len == sizeof(control.space))
        memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
    if (size <= 0)
        return size < 0 && errno == EAGAIN ? -EAGAIN : -ENODATA;
    if (size != sizeof(HEAP_GREETING) || memcmp(text, HEAP_GREETING, sizeof(HEAP_GREETING)) != 0 || fd < 0 ||
        !is_safe_to_map(fd))
        return -EBADMSG;
    return take_fd(&fd);
}

void heap_greeting_refuse(int memfd)
{
    (void)!pwrite(memfd, &(uint64_t){1}, sizeof(uint64_t), offsetof(struct heap_ring, refused));
}

/* Fails with -ESRCH if the process is gone already. */
static int open_peer(int connection, pid_t pid)
{
    int fd = -1;

    if (getsockopt(connection, SOL_SOCKET, SO_PEERPIDFD, &fd, &(socklen_t){sizeof(fd)}) == 0)
        return fd;
    if (errno == ENOPROTOOPT)
        fd = (int)syscall(SYS_pidfd_open, pid, 0);
    return fd >= 0 ? fd : errno == EINVAL ? -ESRCH : negative_errno();
}

int heap_sender_open(struct heap_sender *sender, int connection, int memfd, const struct ucred *peer)
{
    char path[32];

    sender->ring_fd = -1;
    sender->parser.pid = (uint32_t)peer->pid;
    sender->record.uid = peer->uid;
    sender->pidfd = open_peer(connection, peer->pid);
    if (sender->pidfd < 0 && sender->pidfd != -ESRCH)
        return sender->pidfd;

    snprintf(path, sizeof(path), "/proc/self/fd/%d", memfd);
    sender->ring_fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (sender->ring_fd < 0)
        return negative_errno();

    void *ring = mmap(NULL, sizeof(*sender->ring), PROT_READ | PROT_WRITE, MAP_SHARED, sender->ring_fd, 0);
    if (ring == MAP_FAILED)
        return negative_errno();
    sender->ring = ring;
    return 0;
}

void heap_sender_close(struct heap_sender *sender)
{
    if (sender->ring)
        munmap(TAKE(sender->ring), sizeof(*sender->ring));
    closep(&sender->ring_fd);
    closep(&sender->pidfd);
}

/* The lock alone would not do: a process could hand it on, and leave another to speak under its pid. */
bool heap_sender_is_gone(const struct heap_sender *sender)
{
    return sender->pidfd < 0 || poll(&(struct pollfd){sender->pidfd, POLLIN, 0}, 1, 0) > 0 ||
           flock(sender->ring_fd, LOCK_EX | LOCK_NB) == 0;
}

static void give_up(struct heap_sender *sender)
{
    sender->head = sender->tail;
    sender->has_ended = sender->is_broken = true;
}

void heap_sender_look(struct heap_sender *sender, bool is_gone)
{
    if (sender->has_ended)
        return;
    sender->has_ended = is_gone;
    sender->has_news_of_losses = sender->ring->lost_allocations != sender->lost_allocations ||
                                 sender->ring->lost_frees != sender->lost_frees;

    /* Acquires the messages up to there. */
    sender->head = atomic_load_explicit(&sender->ring->head, memory_order_acquire);
    if (sender->head - sender->tail > HEAP_RING_SIZE)
        give_up(sender);
}

static void copy_out(struct heap_sender *sender, size_t from, size_t to)
{
    size_t offset = (sender->tail + from) % HEAP_RING_SIZE, first = MIN(to - from, HEAP_RING_SIZE - offset);

    memcpy(sender->message + from, sender->ring->data + offset, first);
    if (from + first < to)
        memcpy(sender->message + from + first, sender->ring->data, to - from - first);
}

static bool read_message(struct heap_sender *sender, int64_t *time)
{
    struct heap_header header;

    copy_out(sender, 0, sizeof(header));
    memcpy(&header, sender->message, sizeof(header));
    if (header.size < sizeof(header) || header.size > MIN(HEAP_MAX_MESSAGE, sender->head - sender->tail))
        return false;
    copy_out(sender, sizeof(header), header.size);
    sender->tail += header.size;

    /* Releases what was copied. Doing so each time would keep taking the cache line from the process. */
    if (sender->tail == sender->head || sender->tail % RELEASE_STEP < header.size)
        atomic_store_explicit(&sender->ring->tail, sender->tail, memory_order_release);
    *time = header.time;
    return heap_record_parse(&sender->parser, sender->message, header.size, &sender->record) == 0;
}

static uint64_t take_increase(uint64_t *known, uint64_t now)
{
    uint64_t increase = now - *known;

    *known = now;
    return MIN(increase, MAX_LOSS);
}

bool heap_sender_stage(struct heap_sender *sender, int64_t earliest, int64_t latest)
{
    struct heap_record *record = &sender->record;
    int64_t time = sender->time;

    /* Losses go first, or a sender that is always behind would never have them counted. */
    if (sender->has_news_of_losses && sender->parser.interval > 0 && !sender->is_broken) {
        sender->has_news_of_losses = false;
        record->type = HEAP_RECORD_LOST;
        record->lost.allocations = take_increase(&sender->lost_allocations, sender->ring->lost_allocations);
        record->lost.frees = take_increase(&sender->lost_frees, sender->ring->lost_frees);
    } else if (sender->tail == sender->head) {
        return false;
    } else if (!read_message(sender, &time)) {
        give_up(sender);
        return false;
    }
    earliest = MAX(earliest, sender->time);
    sender->time = MIN(MAX(time, earliest), latest);
    return true;
}
