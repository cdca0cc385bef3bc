/* The opener's own side. */
#include "host/opener.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/worker.h"
#include "host/channel.h"
#include "host/remote_files.h"

#define SWEEP_MILLISECONDS 5000

static int perform(void *context, const struct host_request *request)
{
    int result = opener_takes(request->operation) ? host_perform(request) : -EOPNOTSUPP;

    *(int *)context = request->operation == HOST_WATCH_RUNTIME ? result : -1;
    return result;
}

static void *serve(void *argument)
{
    AUTO_CLOSE int socket = (int)(intptr_t)argument;
    int ticket = -1;

    while (channel_serve(socket, perform, &ticket) == 0)
        ticket = -1;

    /* The caller gave up before it got this one, and so cannot return it. */
    host_perform(&(struct host_request){HOST_UNWATCH_RUNTIME, .ticket = ticket});
    return NULL;
}

static bool accept_socket(int control)
{
    pthread_t thread;
    char nothing;
    int socket;

    if (channel_receive(control, &nothing, 1, &socket) < 0)
        return false;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (socket >= 0 && thread_start(&thread, "perfconv-opener", serve, (void *)(intptr_t)socket) == 0)
        pthread_detach(thread);
    else
        closep(&socket);
    return true;
}

void opener_run(int control)
{
    struct pollfd input = {control, POLLIN, 0};

    /* Its creator still needs it after a signal to the whole group, to name the last samples. */
    signal(SIGTERM, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    prctl(PR_SET_NAME, "perfconv-opener");
    for (int fd = 0; fd < control; fd++)
        if (fd != STDERR_FILENO)
            close(fd);
    close_range((unsigned)control + 1, ~0U, 0);
    remote_files_begin();

    while (poll(&input, 1, SWEEP_MILLISECONDS) <= 0 || accept_socket(control))
        remote_files_sweep();

    /* A thread that cannot be killed would keep it open, and its reader waiting. */
    close(STDERR_FILENO);
    _exit(0);
}
