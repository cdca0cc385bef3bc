#include "supervisor.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "child.h"
#include "host/channel.h"
#include "host/opener.h"
#include "host/watchdog.h"
#include "lineage.h"
#include "listeners.h"
#include "reload.h"
#include "serve/server.h"

/* Hangs are counted in checks rather than in time, so a machine that was suspended shows none. */
#define CHECK_INTERVAL (5 * SECOND)
#define STALLED_LOOP_CHECKS 12
#define STALLED_NAMER_CHECKS 60 /* one lookup may wait for several downloads */

/* A child that keeps dying is replaced ever more slowly. */
#define FIRST_DELAY (100 * MILLISECOND)
#define LONGEST_DELAY MINUTE

struct supervisor {
    int argc;
    char **argv;
    struct config config;
    struct config fallback; /* what worked last, while a reload is on trial */
    bool on_trial, stopping, has_served;
    char *proven_store; /* the last that a child sampled into, or NULL */
    struct listeners listeners;
    int signals;

    pid_t child; /* or 0 */
    int channel;
    bool dismissed; /* it was asked to stop */
    bool is_serving;
    bool cannot_start; /* the last one failed before it served, with no other settings left to try */

    int64_t started, next_start, delay;

    int64_t next_check;
    struct watchdog_reading last_reading;
    unsigned loop_stalls, lookup_stalls[WATCHDOG_THREADS]; /* in checks */
};

static void announce_serving(struct supervisor *supervisor)
{
    if (supervisor->on_trial)
        log_info("the new settings are in effect");
    supervisor->on_trial = false;
    supervisor->has_served = supervisor->is_serving = true;
    if (!supervisor->config.no_collect)
        replace_string(&supervisor->proven_store, supervisor->config.store);
    config_free(&supervisor->fallback);
    sd_notify(0, "READY=1");
}

static int perform(void *context, const struct host_request *request)
{
    struct supervisor *supervisor = context;
    struct error error;

    if (request->operation != HOST_LISTEN)
        return opener_takes(request->operation) ? -EOPNOTSUPP : host_perform(request);

    int fd = listeners_open(&supervisor->listeners, &supervisor->config, request->part, &error);
    if (fd < 0)
        log_error("%s", error.message);
    else if (request->part == HOST_SOCKET_QUERIES)
        announce_serving(supervisor);
    return fd;
}

/* Returns 1 in the child, once that has run its course and set *result. */
static int start_child(struct supervisor *supervisor, int *result, struct error *error)
{
    int ends[2];

    supervisor->config.is_resumed = supervisor->has_served;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set(error, -EMFILE, "cannot start the child process: %m");
    watchdog_begin();
    supervisor->config.store_is_proven = text_equal(supervisor->config.store, supervisor->proven_store ?: "");

    pid_t child = fork();
    if (child == 0) {
        listeners_forget(&supervisor->listeners);
        *result = child_run(&supervisor->config, ends[1], error);
        return 1;
    }
    closep(&ends[1]);
    if (child < 0) {
        closep(&ends[0]);
        return error_set(error, -EAGAIN, "cannot start the child process: %m");
    }
    supervisor->child = child;
    supervisor->channel = ends[0];
    supervisor->started = clock_monotonic();
    supervisor->dismissed = supervisor->is_serving = supervisor->cannot_start = false;
    supervisor->loop_stalls = 0;
    memset(supervisor->lookup_stalls, 0, sizeof(supervisor->lookup_stalls));
    return 0;
}

static void dismiss_child(struct supervisor *supervisor)
{
    supervisor->dismissed = true;
    if (supervisor->child)
        kill(supervisor->child, SIGTERM);
}

static void reload(struct supervisor *supervisor)
{
    struct config config;
    struct error error;

    if (supervisor->stopping || !supervisor->has_served)
        return;
    int r = reload_read(supervisor->argc, supervisor->argv, &supervisor->config, &config, &error);
    if (r < 0) {
        log_error("%s; keeping the old settings", error.message);
        return;
    }

    sd_notify(0, "RELOADING=1");
    if (supervisor->on_trial)
        config_free(&supervisor->config);
    else
        supervisor->fallback = supervisor->config;
    supervisor->config = config;
    supervisor->on_trial = true;
    supervisor->next_start = 0;
    dismiss_child(supervisor);
}

static void plan_restart(struct supervisor *supervisor)
{
    int64_t now = clock_monotonic();

    supervisor->delay = now - supervisor->started > LONGEST_DELAY
                            ? FIRST_DELAY
                            : MIN(MAX(2 * supervisor->delay, FIRST_DELAY), LONGEST_DELAY);
    supervisor->next_start = now + supervisor->delay;
}

static void report_crash(int signal_number)
{
    /* SIGKILL may be the kernel's answer to a file that takes too much memory, or may be anybody's. */
    unsigned set_aside = watchdog_blame(signal_number != SIGKILL);

    log_error("the child process was ended by signal %d (%s), and will be replaced%s", signal_number,
              strsignal(signal_number),
              set_aside > 0 ? "; the file that it was reading is set aside, as `perfconvctl status` will show"
                            : "");
}

/* Returns the status for the daemon to exit with, or -1 if it goes on. */
static int handle_child_end(struct supervisor *supervisor, int status)
{
    bool crashed = WIFSIGNALED(status);
    int exit_status = crashed ? EXIT_FAILURE : WEXITSTATUS(status);

    supervisor->child = 0;
    closep(&supervisor->channel);
    host_reset();

    if (crashed && (supervisor->stopping || !supervisor->has_served))
        log_error("the child process was ended by signal %d (%s)", WTERMSIG(status),
                  strsignal(WTERMSIG(status)));
    if (supervisor->stopping || !supervisor->has_served)
        return exit_status;
    if (supervisor->dismissed)
        return -1;
    if (supervisor->on_trial) {
        log_error("the new settings do not work; keeping the old ones");
        config_free(&supervisor->config);
        supervisor->config = supervisor->fallback;
        supervisor->fallback = (struct config){0};
        supervisor->on_trial = false;
        return -1;
    }
    if (crashed)
        report_crash(WTERMSIG(status));
    else if (exit_status == EXIT_SUCCESS)
        log_warning("the child process was told to stop by someone else, and will be replaced");
    supervisor->cannot_start = !supervisor->is_serving;
    plan_restart(supervisor);
    return -1;
}

/* Returns as handle_child_end() does. */
static int take_signal(struct supervisor *supervisor)
{
    struct signalfd_siginfo info;
    int status, result = -1;

    if (read(supervisor->signals, &info, sizeof(info)) != sizeof(info))
        return -1;
    if (info.ssi_signo == SIGHUP) {
        reload(supervisor);
    } else if (info.ssi_signo != SIGCHLD) {
        sd_notify(0, "STOPPING=1");
        supervisor->stopping = true;
        dismiss_child(supervisor);
        return supervisor->child ? -1 : EXIT_SUCCESS;
    }

    /* Others are children that were given up, and openers if this is a container's first process. */
    for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
        if (ended == supervisor->child)
            result = handle_child_end(supervisor, status);
    return result;
}

/* Counts the checks at which each thread was still in the same lookup. Returns the most. */
static unsigned count_lookup_stalls(struct supervisor *supervisor, const struct watchdog_reading *now)
{
    unsigned most = 0;

    for (size_t thread = 0; thread < WATCHDOG_THREADS; thread++) {
        unsigned *stalls = &supervisor->lookup_stalls[thread];

        *stalls = now->files[thread] && now->changes[thread] == supervisor->last_reading.changes[thread]
                      ? *stalls + 1
                      : 0;
        most = MAX(most, *stalls);
    }
    return most;
}

/* systemd watches this process, and this one the child. Returns as handle_child_end() does. */
static int check_child(struct supervisor *supervisor)
{
    struct watchdog_reading now = watchdog_read(), *last = &supervisor->last_reading;
    unsigned lookup_stalls = count_lookup_stalls(supervisor, &now);

    /* A child that is starting has no loop yet, and one that is stopping may have much to name and seal. */
    bool loop_stalled = (now.beats > 0 || supervisor->dismissed) && now.beats == last->beats;
    unsigned patience = supervisor->dismissed ? STALLED_NAMER_CHECKS : STALLED_LOOP_CHECKS;

    supervisor->loop_stalls = loop_stalled ? supervisor->loop_stalls + 1 : 0;
    *last = now;
    sd_notify(0, "WATCHDOG=1");
    supervisor->next_check = clock_monotonic() + CHECK_INTERVAL;
    if (!supervisor->child || (supervisor->loop_stalls < patience && lookup_stalls < STALLED_NAMER_CHECKS))
        return -1;
    log_error("the child process is stuck");
    kill(supervisor->child, SIGKILL);

    /* It is not waited for: a thread that waits for a file system may outlast the signal. */
    return handle_child_end(supervisor, W_EXITCODE(0, SIGKILL));
}

static void serve_child(struct supervisor *supervisor)
{
    int r = channel_serve(supervisor->channel, perform, supervisor);

    if (r == -EBADMSG) {
        log_error("the child process sent a malformed request");
        kill(supervisor->child, SIGKILL);
    }
    if (r < 0)
        closep(&supervisor->channel);
}

static int supervise(struct supervisor *supervisor, struct error *error)
{
    for (int status = -1;;) {
        int64_t now = clock_monotonic();

        if (!supervisor->child && now >= supervisor->next_start) {
            int r = start_child(supervisor, &status, error);

            if (r != 0)
                return r < 0 ? r : status;
        }
        if (now >= supervisor->next_check && (status = check_child(supervisor)) >= 0)
            return status;

        struct pollfd inputs[] = {
            {supervisor->signals, POLLIN, 0},
            {supervisor->channel, POLLIN, 0},
            {supervisor->cannot_start ? supervisor->listeners.fds[HOST_SOCKET_QUERIES] : -1, POLLIN, 0}};
        int64_t wake =
            supervisor->child ? supervisor->next_check : MIN(supervisor->next_check, supervisor->next_start);

        if (poll(inputs, ARRAY_SIZE(inputs), (int)(MAX(wake - now, 0) / MILLISECOND + 1)) <= 0)
            continue;
        if (inputs[2].revents)
            listeners_turn_away(&supervisor->listeners);
        if (inputs[1].revents)
            serve_child(supervisor);
        if (inputs[0].revents && (status = take_signal(supervisor)) >= 0)
            return status;
    }
}

static int open_signals(void)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP, SIGCHLD};
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        sigaddset(&set, numbers[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGCHLD, SIG_DFL); /* if it was inherited as ignored, no child could be waited for */
    return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

int supervisor_run(int argc, char **argv, struct config *config, struct error *error)
{
    struct supervisor supervisor = {argc,          argv,
                                    *config,       .signals = open_signals(),
                                    .channel = -1, .next_check = clock_monotonic() + CHECK_INTERVAL};

    *config = (struct config){0};
    listeners_init(&supervisor.listeners);
    lineage_share();

    /* Before anything else, so that a second daemon touches nothing. */
    int r = server_check_address(supervisor.config.socket, error);
    if (r == 0)
        r = supervise(&supervisor, error);

    listeners_close(&supervisor.listeners);
    config_free(&supervisor.config);
    config_free(&supervisor.fallback);
    free(supervisor.proven_store);
    return r;
}
