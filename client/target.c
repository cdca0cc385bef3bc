#include "client/target.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "client/cgroup.h"

#define LONGEST_TITLE (4 * KIB)
#define WATCH_INTERVAL (50 * MILLISECOND)

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNALLED = 128,
};

static sigset_t held_signals(void)
{
    static const int numbers[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP};
    sigset_t signals;

    sigemptyset(&signals);
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        sigaddset(&signals, numbers[i]);
    return signals;
}

static void hold_signals(sigset_t *previous)
{
    sigset_t signals = held_signals();

    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGPIPE); /* a message to a closed stderr must not cut the tidying short */
    sigprocmask(SIG_BLOCK, &signals, previous);
}

static int report_exec_failure(const char *name, int number)
{
    log_error("cannot run %s: %s", name,
              number == ENOENT && !strchr(name, '/') ? "command not found" : strerror(number));
    return number == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/* These two return what exec would probably set errno to, or 0. */
static int check_file(const char *path)
{
    struct stat status;

    if (stat(path, &status) < 0 || access(path, X_OK) < 0)
        return errno;
    return S_ISREG(status.st_mode) ? 0 : EACCES;
}

static int check_command(const char *name)
{
    const char *variable = getenv("PATH");
    AUTO_FREE char *folders = xstrdup(variable ? variable : "/bin:/usr/bin");
    int result = ENOENT;

    if (!*name || strchr(name, '/'))
        return check_file(name);
    for (char *rest = folders; rest && result != 0;) {
        const char *folder = strsep(&rest, ":");
        AUTO_FREE char *path = xasprintf("%s/%s", *folder ? folder : ".", name);

        if (access(path, F_OK) == 0)
            result = check_file(path);
    }
    return result;
}

__attribute__((noreturn)) static void wait_and_exec(int gate, char *const *argv)
{
    char byte;

    if (read(gate, &byte, 1) == 1) {
        execvp(argv[0], argv);
        int number = errno;
        send(gate, &number, sizeof(number), MSG_NOSIGNAL);
    }
    _exit(EXIT_NOT_FOUND);
}

static char *join_words(char *const *words)
{
    CLEANUP(buffer_free) struct buffer line = {0};

    for (; *words; words++)
        buffer_printf(&line, "%s%s", line.size > 0 ? " " : "", *words);
    return xstrndup(buffer_text(&line), LONGEST_TITLE);
}

static void add_pid_option(struct target *target, const char *name, pid_t pid)
{
    AUTO_FREE char *number = xasprintf("%d", pid);

    params_add(&target->scope, name, number);
}

int target_fork(struct target *target, char *const *argv, const string_vector *environment,
                struct error *error)
{
    int ends[2], problem = check_command(argv[0]);
    sigset_t original_mask;

    /* Finding out now keeps a mistyped command from adding an empty run. */
    if (problem != 0)
        return report_exec_failure(argv[0], problem);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set(error, -EIO, "cannot start %s: %s", argv[0], strerror(errno));
    AUTO_CLOSE int child_end = ends[1];
    target->gate = ends[0];

    hold_signals(&original_mask);
    sighandler_t original_handler = signal(SIGCHLD, SIG_DFL);
    target->pid = fork();
    if (target->pid < 0)
        return error_set(error, -EIO, "cannot start %s: %s", argv[0], strerror(errno));
    if (target->pid == 0) {
        close(target->gate);
        signal(SIGCHLD, original_handler);
        sigprocmask(SIG_SETMASK, &original_mask, NULL);
        VECTOR_FOREACH(variable, environment)
            putenv(*variable);
        wait_and_exec(child_end, argv);
    }
    target->is_child = true;
    target->title = join_words(argv);
    target->cgroup = cgroup_enclose(target->pid);
    add_pid_option(target, "command", target->pid);
    if (target->cgroup)
        params_add(&target->scope, "cgroup", target->cgroup);
    return 0;
}

int target_run(struct target *target, const char *name, int *status)
{
    sigset_t signals = held_signals();
    int problem = 0, state = 0;
    siginfo_t info;

    if (send(target->gate, "", 1, MSG_NOSIGNAL) != 1 ||
        TEMP_FAILURE_RETRY(read(target->gate, &problem, sizeof(problem))) != sizeof(problem))
        problem = 0;

    sigaddset(&signals, SIGCHLD);
    while (waitpid(target->pid, &state, WNOHANG) == 0) {
        int number = sigwaitinfo(&signals, &info);

        /* The terminal has already sent its keys' signals to the command. */
        if (number > 0 && number != SIGCHLD && (info.si_code != SI_KERNEL || number == SIGHUP))
            kill(target->pid, number);
    }
    target->is_child = false;
    *status = WIFSIGNALED(state) ? EXIT_SIGNALLED + WTERMSIG(state) : WEXITSTATUS(state);
    return problem != 0 ? report_exec_failure(name, problem) : 0;
}

static int read_process_file(pid_t pid, const char *name, struct buffer *contents)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/%s", pid, name);

    return file_read_path(path, 64 * KIB, contents);
}

/* A zombie has ended, unless it is only the first thread of several. */
static bool has_ended(pid_t pid)
{
    CLEANUP(buffer_free) struct buffer status = {0};

    if (kill(pid, 0) < 0 && errno == ESRCH)
        return true;
    return read_process_file(pid, "status", &status) == 0 && strstr(buffer_text(&status), "\nState:\tZ") &&
           strstr(buffer_text(&status), "\nThreads:\t1\n");
}

static bool all_have_ended(const u32_vector *pids)
{
    VECTOR_FOREACH(pid, pids)
        if (!has_ended((pid_t)*pid))
            return false;
    return pids->count > 0;
}

static void add_to_title(struct buffer *title, pid_t pid)
{
    CLEANUP(buffer_free) struct buffer name = {0};

    buffer_add_text(title, title->size > 0 ? ", " : "");
    if (read_process_file(pid, "comm", &name) == 0 && name.size > 0)
        buffer_printf(title, "%.*s (pid %d)", (int)name.size - 1, buffer_text(&name), pid);
    else
        buffer_printf(title, "pid %d", pid);
}

int target_attach(struct target *target, const u32_vector *pids, struct error *error)
{
    CLEANUP(buffer_free) struct buffer title = {0};

    VECTOR_FOREACH(item, pids) {
        pid_t pid = (pid_t)*item;

        if (has_ended(pid))
            return error_set(error, -ESRCH, "no process with pid %d is running", pid);
        vector_push(&target->pids, *item);
        add_pid_option(target, "pid", pid);
        add_to_title(&title, pid);
    }
    target->title = xstrndup(buffer_text(&title), LONGEST_TITLE);
    hold_signals(NULL);
    return 0;
}

void target_attach_cgroup(struct target *target, const char *folder)
{
    AUTO_FREE char *whole = realpath(folder, NULL);

    params_add(&target->scope, "cgroup", folder);
    target->title = xstrdup(text_base_name(whole ?: folder));
    hold_signals(NULL);
}

void target_watch(const struct target *target, pid_t daemon, int64_t duration)
{
    sigset_t signals = held_signals();
    int64_t start = clock_monotonic(), left;
    struct sigaction hangup;

    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN) /* under nohup */
        sigdelset(&signals, SIGHUP);
    while ((left = duration - (clock_monotonic() - start)) > 0 && !all_have_ended(&target->pids) &&
           !has_ended(daemon))
        if (sigtimedwait(&signals, NULL, &(struct timespec){.tv_nsec = MIN(left, WATCH_INTERVAL)}) > 0)
            break;
}

void target_free(struct target *target)
{
    closep(&target->gate);
    if (target->is_child)
        TEMP_FAILURE_RETRY(waitpid(target->pid, NULL, 0));
    cgroup_dissolve(target->cgroup);
    free(target->title);
    params_free(&target->scope);
    vector_free(&target->pids);
    *target = TARGET_EMPTY;
}
