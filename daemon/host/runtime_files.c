/* Who a process is and where its /tmp is are noted here, and not by the caller, which could name any user and
 * any folder. */
#include "host/runtime_files.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "host/process_files.h"

#define MAX_WATCHED 2048

/* The lock is not held while a file system is asked. Instead the thread that marks an entry busy owns it. */
struct runtime {
    bool watched, busy;
    uint32_t pid;
    int process_fd; /* its folder in /proc, which never comes to mean another process */
    int tmp_fd;     /* keeps a container's /tmp after its last process */
    unsigned long inner_pid;
    uid_t first_user, user; /* it may have made its files before it gave up being root */
};

static struct runtime runtimes[MAX_WATCHED];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool last_number_of(const char *status, const char *key, unsigned long *ret)
{
    const char *line = strstr(status, key);

    if (!line)
        return false;
    line += strlen(key);

    const char *tab = memrchr(line, '\t', strcspn(line, "\n"));
    if (tab)
        *ret = strtoul(tab + 1, NULL, 10);
    return tab;
}

/* A process can change its user and its root. Once it has gone, what was last seen holds. */
static bool refresh(struct runtime *runtime)
{
    AUTO_CLOSE int status_fd = openat(runtime->process_fd, "status", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int root = openat(runtime->process_fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(buffer_free) struct buffer status = {0};
    unsigned long user;

    if (status_fd < 0 || file_read_all(status_fd, MIB, &status) < 0 ||
        !last_number_of(buffer_text(&status), "\nUid:", &user))
        return false;
    runtime->user = (uid_t)user;
    if (!last_number_of(buffer_text(&status), "\nNStgid:", &runtime->inner_pid))
        runtime->inner_pid = runtime->pid;

    int tmp_fd = root < 0 ? -1 : path_hold_in_root(root, "/tmp");
    if (tmp_fd >= 0) {
        closep(&runtime->tmp_fd);
        runtime->tmp_fd = tmp_fd;
    }
    return true;
}

static void forget(struct runtime *runtime)
{
    closep(&runtime->process_fd);
    closep(&runtime->tmp_fd);
}

int runtime_watch(uint32_t pid)
{
    struct runtime runtime = {.watched = true, .pid = pid, .tmp_fd = -1};
    int r = -ESRCH;

    runtime.process_fd = process_open(pid, ".", O_PATH | O_DIRECTORY);
    if (runtime.process_fd >= 0 && refresh(&runtime))
        r = -EMFILE;
    runtime.first_user = runtime.user;

    pthread_mutex_lock(&lock);
    for (int i = 0; i < MAX_WATCHED && r == -EMFILE; i++)
        if (!runtimes[i].watched && !runtimes[i].busy)
            runtimes[r = i] = runtime;
    pthread_mutex_unlock(&lock);
    if (r < 0)
        forget(&runtime);
    return r;
}

/* Takes over held. With a second link, it could be any of the user's files, put there by someone else. */
static int open_if_own(const struct runtime *runtime, int held)
{
    AUTO_CLOSE int path_fd = held;
    struct stat status;

    if (path_fd < 0 || fstat(path_fd, &status) < 0)
        return -ENOENT;
    if (!S_ISREG(status.st_mode) || status.st_nlink > 1 ||
        (status.st_uid != runtime->user && status.st_uid != runtime->first_user))
        return -EPERM;
    return path_open_held(path_fd);
}

static int open_perf_map(struct runtime *runtime, const struct mapped_file *unused)
{
    char name[32];

    (void)unused;
    refresh(runtime);
    snprintf(name, sizeof(name), "perf-%lu.map", runtime->inner_pid);
    return open_if_own(runtime, openat(runtime->tmp_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
}

/* Asks the kernel for the name, since the caller's path need not be that of the mapping it points at. */
static bool is_named_as_jitdump(int held)
{
    char link[32], path[PATH_MAX] = "";

    snprintf(link, sizeof(link), "/proc/self/fd/%d", held);
    return readlink(link, path, sizeof(path) - 1) > 0 && text_after(text_base_name(path), "jit-") &&
           strstr(text_base_name(path), ".dump");
}

static int open_jitdump(struct runtime *runtime, const struct mapped_file *file)
{
    struct mapped_file own = *file;

    refresh(runtime);
    own.pid = runtime->pid;

    AUTO_CLOSE int held = process_hold_mapping(&own);
    return held >= 0 && !is_named_as_jitdump(held) ? -EPERM : open_if_own(runtime, take_fd(&held));
}

static bool is_watched(int ticket)
{
    return ticket >= 0 && ticket < MAX_WATCHED && runtimes[ticket].watched;
}

static int with_runtime(int ticket, int (*action)(struct runtime *, const struct mapped_file *),
                        const struct mapped_file *file)
{
    pthread_mutex_lock(&lock);
    int r = !is_watched(ticket) ? -EBADF : runtimes[ticket].busy ? -ETIMEDOUT : 0;
    if (r == 0)
        runtimes[ticket].busy = true;
    pthread_mutex_unlock(&lock);
    if (r < 0)
        return r;

    r = action(&runtimes[ticket], file);

    pthread_mutex_lock(&lock);
    runtimes[ticket].busy = false;
    if (!runtimes[ticket].watched)
        forget(&runtimes[ticket]);
    pthread_mutex_unlock(&lock);
    return r;
}

int runtime_unwatch(int ticket)
{
    pthread_mutex_lock(&lock);
    int r = is_watched(ticket) ? 0 : -EBADF;
    if (r == 0)
        runtimes[ticket].watched = false;
    if (r == 0 && !runtimes[ticket].busy)
        forget(&runtimes[ticket]);
    pthread_mutex_unlock(&lock);
    return r;
}

int runtime_open_perf_map(int ticket)
{
    return with_runtime(ticket, open_perf_map, NULL);
}

int runtime_open_jitdump(int ticket, const struct mapped_file *file)
{
    return with_runtime(ticket, open_jitdump, file);
}
