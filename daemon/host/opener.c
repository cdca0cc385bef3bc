/* The opener's own side. */
#include "host/opener.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "host/channel.h"
#include "host/remote_files.h"
#include "host/socket_thread.h"

#define SWEEP_MILLISECONDS 5000

static int perform(void *context, const struct host_request *request)
{
    int result = opener_takes(request->operation) ? host_perform(request) : -EOPNOTSUPP;

    *(int *)context = request->operation == HOST_WATCH_RUNTIME ? result : -1;
    return result;
}

static void serve(int socket, int no_file)
{
    int ticket = -1;

    (void)no_file;
    while (channel_serve(socket, perform, &ticket) == 0)
        ticket = -1;

    /* If the last answer was a ticket that could not be sent, the caller cannot give it back. */
    host_perform(&(struct host_request){HOST_UNWATCH_RUNTIME, .ticket = ticket});
}

static bool accept_socket(int control)
{
    char nothing;
    int socket;

    if (channel_receive(control, &nothing, 1, &socket) < 0)
        return false;
    if (socket >= 0)
        (void)socket_thread_start("perfconv-opener", serve, socket, -1);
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
