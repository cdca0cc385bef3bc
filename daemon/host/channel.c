#include "host/channel.h"

#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"

static int parent = -1;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

static int send_message(int socket, const void *data, size_t size, int fd, int flags)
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

/* *fd is -1 if none came, or if there was no room for it. */
static int receive_message(int socket, void *data, size_t size, int *fd)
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

void channel_use(int socket)
{
    parent = socket;
}

int channel_submit(const struct host_request *request)
{
    int result = 0, fd = -1;

    if (parent < 0)
        return host_perform(request);

    pthread_mutex_lock(&turn);
    int r = send_message(parent, request, sizeof(*request), request->fd, 0);
    if (r == 0)
        r = receive_message(parent, &result, sizeof(result), &fd);
    pthread_mutex_unlock(&turn);

    if (r < 0 || result < 0 || !host_operation_opens(request->operation))
        return r < 0 ? r : result;
    return fd < 0 ? -EMFILE : fd;
}

int channel_serve(int socket, int (*perform)(void *context, const struct host_request *request),
                  void *context)
{
    struct host_request request;
    AUTO_CLOSE int argument = -1;
    int r = receive_message(socket, &request, sizeof(request), &argument);

    if (r < 0)
        return r;
    if (!memchr(request.text, '\0', sizeof(request.text)))
        return -EBADMSG;

    /* A descriptor that was lost on the way must not turn a cgroup's event into the whole host's. */
    bool complete = (request.fd >= 0) == (argument >= 0);
    request.fd = argument;

    int result = complete ? perform(context, &request) : -EMFILE;
    AUTO_CLOSE int opened = host_operation_opens(request.operation) ? result : -1;
    return send_message(socket, &result, sizeof(result), opened, MSG_DONTWAIT);
}
