/* The side of the opener's callers. Each request has a socket to itself, which is used again if the answer
 * comes in time. Otherwise the socket is kept only to learn, by its hanging up, that the wait is over. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/vector.h"
#include "host/channel.h"
#include "host/opener.h"
#include "host/remote_files.h"

/* Only the namer waits for debug files. */
#define DEBUG_FILE_PATIENCE (3 * SECOND)

/* The file system of the daemon's own program is more likely busy than gone. */
#define OWN_DEVICE_PATIENCE (10 * SECOND)

/* How many requests of one operation may be overdue. Each takes a thread of the opener. */
#define MAX_OVERDUE 64

struct overdue {
    enum host_operation operation;
    uint64_t place;
    int socket;
};

static int control = -1;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VECTOR(int) idle_sockets;
static VECTOR(struct overdue) overdue_requests;

int opener_start(struct error *error)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set(error, -EMFILE, "cannot start the process that opens files: %m");
    remote_files_find_own_device();
    control = ends[0];

    pid_t opener = fork();
    if (opener == 0)
        opener_run(ends[1]);
    closep(&ends[1]);
    if (opener > 0)
        return 0;
    closep(&control);
    return error_set(error, -EAGAIN, "cannot start the process that opens files: %m");
}

bool opener_is_started(void)
{
    return control >= 0;
}

/* An event belongs to the thread that opens it, so those stay with the parent. */
bool opener_takes(enum host_operation operation)
{
    return operation != HOST_OPEN_EVENT && operation != HOST_LEND_RING && operation != HOST_FIND_TRACEPOINT &&
           operation != HOST_LISTEN;
}

static bool is_of_own_device(const struct host_request *request)
{
    return request->operation == HOST_OPEN_MAPPING && remote_files_is_own_device(request->device);
}

static int64_t patience_for(const struct host_request *request)
{
    switch (request->operation) {
    case HOST_LOAD_SAMPLER:
    case HOST_OPEN_SAMPLER_PART:
    case HOST_RELEASE_SAMPLER:
    case HOST_LIST_WAITS:
    case HOST_OPEN_SLEEPERS:
    case HOST_OPEN_KALLSYMS:
    case HOST_UNWATCH_RUNTIME:
        return INT64_MAX;
    case HOST_OPEN_DEBUG_FILE:
        return DEBUG_FILE_PATIENCE;
    default:
        return is_of_own_device(request) ? OWN_DEVICE_PATIENCE : LOOP_PATIENCE;
    }
}

/* The length of a path's first three folders, such as /usr/lib/debug. */
static size_t top_folders(const char *path)
{
    const char *end = path, *next;

    for (int depth = 0; depth < 3 && *end && (next = strchr(end + 1, '/')); depth++)
        end = next;
    return (size_t)(end - path);
}

/* Equal for requests of one operation that would probably wait for the same file system. */
static uint64_t place_of(const struct host_request *request)
{
    if (request->operation == HOST_OPEN_MAPPING)
        return is_of_own_device(request) ? hash_u64(request->inode) : request->device;
    return hash_bytes(request->text, top_folders(request->text),
                      (uint64_t)request->pid << 32 | (uint32_t)request->ticket);
}

static bool would_wait(const struct host_request *request)
{
    size_t kept = 0, alike = 0;
    bool same_place = false;

    VECTOR_FOREACH(overdue, &overdue_requests) {
        if (poll(&(struct pollfd){overdue->socket, 0, 0}, 1, 0) > 0) {
            close(overdue->socket);
            continue;
        }
        if (overdue->operation == request->operation) {
            alike++;
            same_place |= overdue->place == place_of(request);
        }
        overdue_requests.items[kept++] = *overdue;
    }
    overdue_requests.count = kept;
    return same_place || (alike >= MAX_OVERDUE && !is_of_own_device(request));
}

/* Without the opener nothing could be named, so this process stops itself. The parent then starts another
 * child, which starts another opener. */
static int stop_for_lack_of_opener(void)
{
    static bool is_stopping;

    if (!is_stopping) {
        log_error("the process that opens files has ended");
        tgkill(getpid(), getpid(), SIGTERM);
    }
    is_stopping = true;
    return -EPIPE;
}

static int take_socket(void)
{
    int ends[2];

    if (idle_sockets.count > 0)
        return idle_sockets.items[--idle_sockets.count];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -EMFILE;

    int r = channel_send(control, "", 1, ends[1], MSG_DONTWAIT);
    close(ends[1]);
    if (r == 0)
        return ends[0];
    close(ends[0]);
    return poll(&(struct pollfd){control, 0, 0}, 1, 0) > 0 ? stop_for_lack_of_opener() : -ETIMEDOUT;
}

int opener_submit(const struct host_request *request)
{
    pthread_mutex_lock(&lock);
    int socket = would_wait(request) ? -ETIMEDOUT : take_socket();
    pthread_mutex_unlock(&lock);
    if (socket < 0)
        return socket;

    int result = channel_send(socket, request, sizeof(*request), request->fd, 0);
    bool is_overdue = result == 0 && !channel_await(socket, patience_for(request));

    /* No answer can come after this, but one may have come just before. */
    if (is_overdue)
        shutdown(socket, SHUT_RD);
    if (result == 0)
        result = channel_take_result(socket, request);

    pthread_mutex_lock(&lock);
    if (is_overdue && result == -EPIPE) {
        vector_push(&overdue_requests, (struct overdue){request->operation, place_of(request), socket});
        result = -ETIMEDOUT;
    } else if (is_overdue || result == -EPIPE) {
        close(socket);
    } else {
        vector_push(&idle_sockets, socket);
    }
    pthread_mutex_unlock(&lock);
    return result;
}
