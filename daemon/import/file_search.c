#include "import/file_search.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/binary_cache.h"
#include "binary/elf_file.h"

#define DEBUG_FILES_BY_ID "/usr/lib/debug/.build-id/"

int file_search_open(const char *format, ...)
{
    char path[PATH_MAX];
    struct stat status;
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);

    /* Merely opening a device or a FIFO can have effects. */
    if (length >= PATH_MAX || stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return -ENOENT;

    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return fd < 0 ? negative_errno() : fd;
}

static int open_cached(const char *cache, const char *build_id, const char *name)
{
    int fd = file_search_open("%s/.build-id/%.2s/%s/%s", cache, build_id, build_id + 2, name);

    /* Before version 4.8 there was one file, not a folder. */
    return fd >= 0 ? fd : file_search_open("%s/.build-id/%.2s/%s", cache, build_id, build_id + 2);
}

int file_search_cache(const struct file_search *search, const char *build_id, const char *name)
{
    int fd = -ENOENT;

    if (strlen(build_id) <= 2)
        return fd;
    if (search->symfs) {
        AUTO_FREE char *cache = xasprintf("%s/.debug", search->symfs);

        fd = open_cached(cache, build_id, name);
    }
    return fd < 0 && search->cache ? open_cached(search->cache, build_id, name) : fd;
}

/* Closes fd unless the file has this build ID. Of a longer one the recording has the start. */
static int verified(int fd, const char *build_id)
{
    CLEANUP(elf_file_closep) struct elf_file *file = fd < 0 ? NULL : elf_file_open(fd);
    char found[2 * LONGEST_BUILD_ID + 1] = "";

    if (file)
        format_hex(found, file->build_id.data, MIN(file->build_id.size, LONGEST_BUILD_ID));
    if (text_after(found, build_id))
        return fd;
    closep(&fd);
    return -ENOENT;
}

static int find_by_id(const struct file_search *search, const char *path, const char *build_id)
{
    int fd = -ENOENT;

    if (search->symfs)
        fd = verified(file_search_open("%s/%s", search->symfs, path), build_id);
    if (fd < 0 && search->symfs)
        fd = verified(file_search_open("%s/%s", search->symfs, text_base_name(path)), build_id);
    if (fd < 0 && path[0] == '/')
        fd = verified(file_search_open("%s", path), build_id);
    if (fd < 0)
        fd = verified(file_search_cache(search, build_id, path[0] == '[' ? "vdso" : "elf"), build_id);
    if (fd < 0 && text_equal(path, "[vdso]"))
        fd = verified(binary_copy_vdso(UINT64_MAX), build_id);
    return fd;
}

/* An overlay file system may put a number of its own in the upper half of an inode's. */
static bool is_unchanged(const struct file_search *search, int fd, uint64_t inode)
{
    struct stat status;

    return fd >= 0 && fstat(fd, &status) == 0 && (uint32_t)status.st_ino == (uint32_t)inode &&
           status.st_mtim.tv_sec <= search->written / SECOND &&
           (status.st_mtim.tv_sec < search->written / SECOND ||
            status.st_mtim.tv_nsec <= search->written % SECOND);
}

int file_search_binary(const struct file_search *search, const char *path, const char *build_id,
                       uint64_t inode)
{
    if (*build_id)
        return find_by_id(search, path, build_id);
    if (text_equal(path, "[vdso]") && !search->other_kernel)
        return binary_copy_vdso(UINT64_MAX);
    if (path[0] != '/')
        return -ENOENT;

    AUTO_CLOSE int fd = search->symfs ? file_search_open("%s%s", search->symfs, path) : -ENOENT;
    if (fd >= 0)
        return take_fd(&fd);
    fd = file_search_open("%s", path);
    return is_unchanged(search, fd, inode) ? take_fd(&fd) : -ENOENT;
}

int file_search_debug_file(const void *context, const char *path)
{
    const struct file_search *search = context;
    const char *by_id = text_after(path, DEBUG_FILES_BY_ID);
    int fd = search->symfs ? file_search_open("%s%s", search->symfs, path) : -ENOENT;

    if (fd < 0)
        fd = file_search_open("%s", path);
    if (fd < 0 && by_id && strcspn(by_id, ".") > strlen("00/")) {
        AUTO_FREE char *id = xasprintf("%.2s%.*s", by_id, (int)strcspn(by_id + 3, "."), by_id + 3);

        fd = file_search_cache(search, id, "debug");
    }
    return fd;
}

/* Anyone can write in /tmp, so a map there must be the caller's or root's, unless root asks. */
int file_search_perf_map(const struct file_search *search, uint32_t pid)
{
    AUTO_CLOSE int fd = search->symfs ? file_search_open("%s/tmp/perf-%u.map", search->symfs, pid) : -ENOENT;
    struct stat status;

    if (fd >= 0 || search->other_host)
        return take_fd(&fd);
    fd = file_search_open("/tmp/perf-%u.map", pid);
    if (fd < 0 || fstat(fd, &status) < 0 ||
        (status.st_uid != 0 && geteuid() != 0 && status.st_uid != geteuid()))
        return -ENOENT;
    return take_fd(&fd);
}
