/* The caller only peeks at an answer, and removes it when it next asks. So an empty socket means that the
 * last question is still unanswered, and the caller needs to remember nothing. */
#include "host/relay.h"

#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "host/channel.h"
#include "host/remote_files.h"
#include "host/socket_thread.h"

#define LARGEST_PIECE (64 * KIB)

/* A size of 0 asks for the struct stat. The answer is a byte that says whether it worked, and the data. */
struct question {
    off_t offset;
    size_t size;
};

static void serve(int socket, int file)
{
    AUTO_FREE struct stat *data = xcalloc(1, LARGEST_PIECE);
    struct question question;

    while (recv(socket, &question, sizeof(question), 0) == sizeof(question)) {
        ssize_t size = question.size > 0
                           ? pread(file, data, MIN(question.size, LARGEST_PIECE), question.offset)
                       : fstat(file, data) < 0 ? -1
                                               : (ssize_t)sizeof(*data);
        struct iovec answer[] = {{&(bool){size >= 0}, 1}, {data, (size_t)MAX(size, 0)}};

        if (writev(socket, answer, ARRAY_SIZE(answer)) < 0)
            break;
    }
}

int relay_if_remote(int fd)
{
    if (fd < 0 || !file_is_remote(fd))
        return fd;

    AUTO_CLOSE int file = fd;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return negative_errno();

    AUTO_CLOSE int theirs = ends[0], ours = ends[1];

    /* This byte stands for an answer, so that the caller may ask its first question. */
    if (file_write_all(ours, "", 1) < 0 ||
        socket_thread_start("perfconv-relay", serve, take_fd(&ours), take_fd(&file)) < 0)
        return -EAGAIN;
    return take_fd(&theirs);
}

bool is_relay(int fd)
{
    int type;

    return getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)}) == 0;
}

static ssize_t ask(int relay, struct question question, void *data, size_t room)
{
    bool worked = false;
    struct iovec answer[] = {{&worked, 1}, {data, room}};

    if (recv(relay, &worked, 1, MSG_DONTWAIT) <= 0 ||
        channel_send(relay, &question, sizeof(question), -1, 0) < 0 || !channel_await(relay, LOOP_PATIENCE))
        return -1;

    ssize_t got = recvmsg(relay, &(struct msghdr){.msg_iov = answer, .msg_iovlen = 2}, MSG_PEEK);
    return got > 0 && worked ? got - 1 : -1;
}

int relay_stat(int relay, struct stat *ret)
{
    return ask(relay, (struct question){0}, ret, sizeof(*ret)) < 0 ? -1 : 0;
}

ssize_t relay_read(int relay, void *data, size_t size, off_t offset)
{
    size_t done = 0;

    while (done < size) {
        size_t wanted = MIN(size - done, LARGEST_PIECE);
        ssize_t got =
            ask(relay, (struct question){offset + (off_t)done, wanted}, (char *)data + done, wanted);

        if (got < 0)
            return -1;
        done += (size_t)got;
        if ((size_t)got < wanted)
            break;
    }
    return (ssize_t)done;
}
