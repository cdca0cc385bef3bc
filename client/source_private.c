/* Starting and stopping a private daemon. */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "client/source.h"
#include "protocol/private_daemon.h"

#define DAEMON_NAME "perfconvd"
#define FIRST_FREE_FD (PRIVATE_FD_INPUT + 1)

/* Goes through /proc, since the folder's path may be too long for a socket's address. */
static int bind_and_unlink(int listener, const char *folder)
{
    AUTO_CLOSE int folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/socket", folder_fd);
    if (folder_fd < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0)
        return negative_errno();

    int fd = open(address.sun_path, O_PATH | O_CLOEXEC);
    int r = fd < 0 ? negative_errno() : fd;
    unlink(address.sun_path);
    return r;
}

/* Makes a listening socket that only source->socket_file leads to. An abstract address would leave nothing
 * behind either, but any user could connect to it. */
static int listen_without_name(struct source *source, struct error *error)
{
    const char *variable = getenv("TMPDIR");
    const char *parent = variable && *variable ? variable : "/tmp";
    AUTO_FREE char *folder = xasprintf("%s/perfconv-XXXXXX", parent);
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (listener < 0 || !mkdtemp(folder))
        return error_set(error, -EIO, "cannot make a socket in %s: %s; set TMPDIR to a folder you can write",
                         parent, strerror(errno));
    int r = source->socket_file = bind_and_unlink(listener, folder);
    rmdir(folder);
    if (r >= 0 && listen(listener, SOMAXCONN) < 0)
        r = negative_errno();
    if (r < 0)
        return error_set(error, -EIO, "cannot make a socket in %s through /proc/self/fd: %s", parent,
                         strerror(-r));
    return take_fd(&listener);
}

/* The one beside this program, else a name to look up in PATH. */
static char *find_daemon(void)
{
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    AUTO_FREE char *beside =
        self ? xasprintf("%.*s" DAEMON_NAME, (int)(text_base_name(self) - self), self) : NULL;

    return beside && access(beside, X_OK) == 0 ? TAKE(beside) : xstrdup(DAEMON_NAME);
}

/* In a session of its own, so that Ctrl-C does not reach it and the terminal cannot stop it. */
static int spawn_daemon(char *const *argv, int listener, int lifeline, int input, pid_t *ret)
{
    /* Copies, as the originals may have each other's final numbers. */
    AUTO_CLOSE int high_listener = fcntl(listener, F_DUPFD_CLOEXEC, FIRST_FREE_FD);
    AUTO_CLOSE int high_lifeline = fcntl(lifeline, F_DUPFD_CLOEXEC, FIRST_FREE_FD);
    AUTO_CLOSE int high_input = input < 0 ? -1 : fcntl(input, F_DUPFD_CLOEXEC, FIRST_FREE_FD);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;

    if (high_listener < 0 || high_lifeline < 0 || (input >= 0 && high_input < 0))
        return negative_errno();
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDERR_FILENO); /* clears FD_CLOEXEC */
    posix_spawn_file_actions_adddup2(&actions, high_listener, PRIVATE_FD_LISTENER);
    posix_spawn_file_actions_adddup2(&actions, high_lifeline, PRIVATE_FD_LIFELINE);
    if (input >= 0)
        posix_spawn_file_actions_adddup2(&actions, high_input, PRIVATE_FD_INPUT);
    posix_spawn_file_actions_addclosefrom_np(&actions, input >= 0 ? FIRST_FREE_FD : PRIVATE_FD_INPUT);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

    int r = posix_spawnp(ret, argv[0], &actions, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return -r;
}

int source_start(struct source *source, const char *store, const char *const *options, struct error *error)
{
    return source_start_with_input(source, store, options, -1, error);
}

int source_start_with_input(struct source *source, const char *store, const char *const *options, int input,
                            struct error *error)
{
    CLEANUP(string_vector_free) string_vector argv = {0};
    AUTO_CLOSE int listener = listen_without_name(source, error);
    int ends[2];

    if (listener < 0)
        return listener;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(error, -EIO, "cannot make a pipe: %s", strerror(errno));
    AUTO_CLOSE int daemon_end = ends[0];
    source->lifeline = ends[1];
    source->store = store;

    vector_push(&argv, find_daemon());
    vector_push(&argv, xstrdup("--private"));
    vector_push(&argv, xstrdup("--store"));
    vector_push(&argv, xstrdup(store));
    for (; *options; options++)
        vector_push(&argv, xstrdup(*options));
    vector_push(&argv, NULL);

    signal(SIGCHLD, SIG_DFL); /* if it was ignored, the daemon's exit status would be lost */
    int r = spawn_daemon(argv.items, listener, daemon_end, input, &source->daemon);
    if (r < 0)
        return error_set(error, -EIO, "cannot run %s: %s; it must be beside perfconvctl, or in PATH",
                         argv.items[0], strerror(-r));
    return 0;
}

int source_stop(struct source *source, struct error *error)
{
    pid_t daemon = source->daemon;
    int status = 0;

    closep(&source->socket_file);
    closep(&source->lifeline);
    source->daemon = 0;
    if (daemon <= 0 || TEMP_FAILURE_RETRY(waitpid(daemon, &status, 0)) < 0 || status == 0)
        return 0;
    if (WIFSIGNALED(status))
        return error_set(error, -EIO, "the private perfconvd was ended by signal %d (%s)", WTERMSIG(status),
                         strsignal(WTERMSIG(status)));
    error->message[0] = '\0';
    return WEXITSTATUS(status) == EXIT_USAGE ? -EINVAL : -EIO;
}

void source_close(struct source *source)
{
    struct error ignored; /* what a reader got was complete, or has been reported */

    source_stop(source, &ignored);
}
