#include "client/destination.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "client/compressor.h"

struct destination {
    const char *name; /* for messages */
    int fd;
    char *target;    /* NULL if fd is written directly */
    char *temporary; /* beside the target */
    struct compressor *compressor;
};

/* Set while the temporary name exists, for the signal handler. */
static const char *volatile named_temporary;

static void remove_and_die(int number)
{
    const char *path = named_temporary;

    if (path)
        unlink(path);
    signal(number, SIG_DFL);
    raise(number);
}

static void guard_temporary(const char *path)
{
    static const int fatal[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};

    named_temporary = path;
    for (size_t i = 0; i < ARRAY_SIZE(fatal); i++)
        if (signal(fatal[i], remove_and_die) == SIG_IGN)
            signal(fatal[i], SIG_IGN);
}

/* A file without a name vanishes even on SIGKILL, but not every file system has them. */
static int open_temporary(struct destination *destination, const char *path, const struct stat *existing)
{
    char *resolved = realpath(path, NULL); /* so that a symbolic link stays one */
    const char *target = destination->target = resolved ? resolved : xstrdup(path);
    int length = (int)(text_base_name(target) - target);
    AUTO_FREE char *folder = xasprintf("%.*s.", length, target);

    if (existing && access(target, W_OK) < 0)
        return negative_errno();
    destination->temporary = xasprintf("%sperfconv-%d-%jx", folder, getpid(), (uintmax_t)clock_wall());
    destination->fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (destination->fd < 0) {
        guard_temporary(destination->temporary);
        destination->fd = open(destination->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    }
    if (destination->fd < 0)
        return negative_errno();
    if (existing)
        (void)fchmod(destination->fd, existing->st_mode & 0777);
    return 0;
}

/* These may lead to a regular file, which the shell has opened and which must not be replaced. */
static bool names_open_descriptor(const char *path)
{
    return text_after(path, "/dev/std") || text_after(path, "/dev/fd/") || text_after(path, "/proc/self/fd/");
}

static int open_path(struct destination *destination, const char *path)
{
    struct stat status;

    if (stat(path, &status) < 0)
        return errno == ENOENT ? open_temporary(destination, path, NULL) : negative_errno();
    if (S_ISREG(status.st_mode) && !names_open_descriptor(path))
        return open_temporary(destination, path, &status);
    destination->fd = open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
    return destination->fd < 0 ? negative_errno() : 0;
}

static int explain(const struct destination *destination, int result, struct error *error)
{
    if (result >= 0)
        return 0;
    return error_set(error, -EIO, "cannot write %s: %s", destination->name, strerror(-result));
}

int destination_open(const char *path, struct destination **ret, struct error *error)
{
    CLEANUP(destination_closep) struct destination *destination = NEW(struct destination);
    int r;

    signal(SIGXFSZ, SIG_IGN); /* a file size limit is then an error like any other */
    if (!path || text_equal(path, "-")) {
        destination->name = "to standard output";
        destination->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
        r = destination->fd < 0 ? negative_errno() : 0;
    } else {
        *destination = (struct destination){.name = path, .fd = -1, .compressor = compressor_for_name(path)};
        r = open_path(destination, path);
    }
    if (r < 0)
        return explain(destination, r, error);
    *ret = TAKE(destination);
    return 0;
}

void destination_close(struct destination *destination)
{
    if (!destination)
        return;
    if (named_temporary && destination->temporary)
        unlink(destination->temporary);
    named_temporary = NULL;
    closep(&destination->fd);
    compressor_destroy(destination->compressor);
    free(destination->target);
    free(destination->temporary);
    free(destination);
}

bool destination_is_terminal(const struct destination *destination)
{
    return isatty(destination->fd);
}

int destination_write(struct destination *destination, const void *data, size_t size, struct error *error)
{
    int r = destination->compressor ? compressor_write(destination->compressor, destination->fd, data, size)
                                    : file_write_all(destination->fd, data, size);

    return explain(destination, r, error);
}

/* A link cannot replace a file, so even a file without a name goes by the temporary one. */
static int put_in_place(struct destination *destination)
{
    if (!named_temporary) {
        AUTO_FREE char *self = xasprintf("/proc/self/fd/%d", destination->fd);

        guard_temporary(destination->temporary);
        if (linkat(AT_FDCWD, self, AT_FDCWD, destination->temporary, AT_SYMLINK_FOLLOW) < 0)
            return negative_errno();
    }
    if (close(take_fd(&destination->fd)) < 0 || rename(destination->temporary, destination->target) < 0)
        return negative_errno();
    named_temporary = NULL;
    return 0;
}

int destination_commit(struct destination *destination, struct error *error)
{
    int r = destination->compressor ? compressor_finish(destination->compressor, destination->fd) : 0;

    if (r >= 0 && destination->target)
        r = put_in_place(destination);
    return explain(destination, r, error);
}
