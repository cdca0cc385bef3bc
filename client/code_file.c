#include "client/code_file.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define LARGEST_FILE (32 * MIB)

int code_folders_parse(const param_list *options, struct code_folders *ret, struct error *error)
{
    VECTOR_FOREACH(option, options) {
        if (!text_equal(option->name, "source-dir"))
            continue;

        AUTO_FREE char *as_folder = xasprintf("%s/", option->value), *path = realpath(as_folder, NULL);
        if (!path)
            return error_set(error, -EINVAL, "cannot use --source-dir %s: %s", option->value,
                             strerror(errno));
        vector_push(&ret->paths, xasprintf("%s%s", path, text_ends_with(path, "/") ? "" : "/"));
    }
    return 0;
}

void code_folders_free(struct code_folders *folders)
{
    string_vector_free(&folders->paths);
}

static bool is_within(const struct code_folders *folders, const char *real_path)
{
    VECTOR_FOREACH(folder, &folders->paths)
        if (text_after(real_path, *folder))
            return true;
    return false;
}

/* The kernel's files look regular, but reading one can block or consume it. */
static bool is_plain_file(int fd, struct stat *status)
{
    struct statfs system;

    return fstat(fd, status) == 0 && S_ISREG(status->st_mode) && status->st_size > 0 &&
           fstatfs(fd, &system) == 0 && system.f_type != PROC_SUPER_MAGIC && system.f_type != SYSFS_MAGIC;
}

/* The file is held without being opened, judged by where it really is, and only then opened, so that no link
 * can be changed in between. One that may not be read is as one that is not there. */
static int try_path(const struct code_folders *folders, const char *path, struct code_file *ret)
{
    AUTO_CLOSE int held = open(path, O_PATH | O_CLOEXEC);
    char real_path[PATH_MAX] = "";
    struct stat status;

    if (held < 0)
        return errno == EACCES && !folders->confined ? -EACCES : -ENOENT;

    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", held);
    if (readlink(link, real_path, sizeof(real_path) - 1) < 0 ||
        (folders->confined && !is_within(folders, real_path)) || !is_plain_file(held, &status))
        return -ENOENT;

    ret->text.size = 0;
    int r = file_read_path(link, LARGEST_FILE, &ret->text);
    if (r < 0)
        return r;
    ret->path = xstrdup(real_path);
    ret->modified = MIN(MAX(status.st_mtim.tv_sec, 0), UINT32_MAX) * SECOND + status.st_mtim.tv_nsec;
    return 0;
}

static int try_folders(const struct code_folders *folders, const char *path, struct code_file *ret)
{
    AUTO_FREE char *real_path = realpath(path, NULL);

    /* Otherwise a file that is in a folder already could lose to a namesake nearer to its top. */
    if (*path == '/' && real_path && is_within(folders, real_path))
        return try_path(folders, path, ret);
    for (const char *rest = path; rest; rest = strchr(rest, '/')) {
        rest += strspn(rest, "/");
        for (size_t i = 0; i < folders->paths.count && !text_after(rest, "../"); i++) {
            AUTO_FREE char *candidate = xasprintf("%s%s", folders->paths.items[i], rest);
            int r = try_path(folders, candidate, ret);

            if (r != -ENOENT)
                return r;
        }
    }
    return -ENOENT;
}

int code_file_read(const struct code_folders *folders, const char *path, struct code_file *ret,
                   struct error *error)
{
    int r = try_folders(folders, path, ret);

    if (r == -ENOENT && !folders->confined)
        r = try_path(folders, path, ret);
    if (r == -ENOENT && folders->confined)
        return error_set(error, r, "%.700s is under no --source-dir of perfconvctl ui", path);
    if (r == -ENOENT)
        return error_set(error, r, "cannot find %.700s; give a folder that holds it with --source-dir", path);
    if (r == -E2BIG)
        return error_set(error, r, "cannot read %.700s: it is larger than %s", path,
                         format_size(LARGEST_FILE).text);
    return r < 0 ? error_set(error, r, "cannot read %.700s: %s", path, strerror(-r)) : 0;
}

void code_file_free(struct code_file *file)
{
    free(file->path);
    buffer_free(&file->text);
}
