#include "host/channel.h"

#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "host/opener.h"

#define WAIT_STEP (100 * MILLISECOND)

static int parent = -1;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

int channel_send(int socket, const void *data, size_t size, int fd, int flags)
{
    union control control = {.header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)data, size}, .msg_iovlen = 1};

    if (fd >= 0) {
        memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
        message.msg_control = &control;
        message.msg_controllen = sizeof(control);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, flags | MSG_NOSIGNAL)) < 0 ? -EPIPE : 0;
}

int channel_receive(int socket, void *data, size_t size, int *fd)
{
    union control control = {0};
    struct msghdr message = {
        .msg_iov = &(struct iovec){data, size},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = CMSG_LEN(sizeof(int)), /* the padding would admit a second descriptor */
    };
    ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC | MSG_TRUNC));

    *fd = -1;
    if (got >= 0 && control.header.cmsg_type == SCM_RIGHTS &&
        control.header.cmsg_len == CMSG_LEN(sizeof(int)))
        memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
    return got <= 0 ? -EPIPE : (size_t)got == size ? 0 : -EBADMSG;
}

/* In steps, so that the time for which both ends were paused does not count. */
bool channel_await(int socket, int64_t patience)
{
    for (int64_t left = patience; left > 0; left -= WAIT_STEP)
        if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){socket, POLLIN, 0}, 1, WAIT_STEP / MILLISECOND)) > 0)
            return true;
    return false;
}

int channel_take_result(int socket, const struct host_request *request)
{
    int result = 0, fd = -1;
    int r = channel_receive(socket, &result, sizeof(result), &fd);

    if (r < 0 || result < 0 || !host_operation_opens(request->operation))
        return r < 0 ? r : result;
    return fd < 0 ? -EMFILE : fd;
}

void channel_use(int socket)
{
    parent = socket;
}

int channel_submit(const struct host_request *request)
{
    if (opener_is_started() && opener_takes(request->operation))
        return opener_submit(request);
    if (parent < 0)
        return host_perform(request);

    pthread_mutex_lock(&turn);
    int r = channel_send(parent, request, sizeof(*request), request->fd, 0);
    if (r == 0)
        r = channel_take_result(parent, request);
    pthread_mutex_unlock(&turn);
    return r;
}

int channel_serve(int socket, int (*perform)(void *context, const struct host_request *request),
                  void *context)
{
    struct host_request request;
    AUTO_CLOSE int argument = -1;
    int r = channel_receive(socket, &request, sizeof(request), &argument);

    if (r < 0)
        return r;
    if (!memchr(request.text, '\0', sizeof(request.text)))
        return -EBADMSG;

    /* A descriptor that was lost on the way must not turn a cgroup's event into the whole host's. */
    bool complete = (request.fd >= 0) == (argument >= 0);
    request.fd = argument;

    int result = complete ? perform(context, &request) : -EMFILE;
    AUTO_CLOSE int opened = host_operation_opens(request.operation) ? result : -1;
    return channel_send(socket, &result, sizeof(result), opened, MSG_DONTWAIT);
}
