#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"

void closep(int *fd)
{
    int saved_errno = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved_errno;
}

int file_read_all(int fd, size_t limit, struct buffer *contents)
{
    for (size_t total = 0; total <= limit;) {
        size_t room = MAX(total / 2, 4 * KIB);
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, buffer_reserve(contents, room), room));

        if (got <= 0)
            return got < 0 ? negative_errno() : 0;
        contents->size += (size_t)got;
        total += (size_t)got;
    }
    return -E2BIG;
}

int file_read_path(const char *path, size_t limit, struct buffer *contents)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

    return fd < 0 ? negative_errno() : file_read_all(fd, limit, contents);
}

int file_read_line(const char *path, char *line, size_t size)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : TEMP_FAILURE_RETRY(read(fd, line, size - 1));

    if (got < 0)
        return negative_errno();
    line[got] = '\0';
    line[strcspn(line, "\n")] = '\0';
    return 0;
}

int file_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));

        if (written < 0)
            return negative_errno();
        done += (size_t)written;
    }
    return 0;
}

int file_make_folder(const char *path, unsigned mode)
{
    AUTO_FREE char *copy = xstrdup(path);
    struct stat status;

    for (char *slash = copy; *slash && (slash = strchr(slash + 1, '/')) && slash[strspn(slash, "/")];) {
        *slash = '\0';
        (void)mkdir(copy, 0755); /* the last mkdir reports whatever is wrong */
        *slash = '/';
    }
    if (mkdir(path, mode) < 0 && (errno != EEXIST || stat(path, &status) < 0 || !S_ISDIR(status.st_mode)))
        return errno == EEXIST ? -ENOTDIR : negative_errno();
    return 0;
}

const char *file_scratch_folder(void)
{
    const char *folder = secure_getenv("TMPDIR");

    return folder && folder[0] == '/' ? folder : "/tmp";
}

int file_make_temporary_folder(char **ret, struct error *error)
{
    const char *variable = getenv("TMPDIR"), *parent = variable && *variable ? variable : "/tmp";
    AUTO_FREE char *path = xasprintf("%s/perfconv-XXXXXX", parent);

    if (!mkdtemp(path))
        return error_set(error, -EIO, "cannot make a folder in %s: %m; set TMPDIR to one you can write",
                         parent);
    *ret = TAKE(path);
    return 0;
}

void file_take_owner_and_mode(int fd, const char *replaced)
{
    struct stat status;

    if (stat(replaced, &status) < 0)
        return;
    if (status.st_uid == geteuid() || fchown(fd, status.st_uid, status.st_gid) == 0)
        (void)fchmod(fd, status.st_mode & ACCESSPERMS);
}
