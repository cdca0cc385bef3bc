#include "symbols/debug_cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/vector.h"

#define LARGEST_DOWNLOAD ((uint64_t)INT32_MAX)

struct cached_file {
    char *path;
    uint64_t size;
    time_t last_used;
};

typedef VECTOR(struct cached_file) cached_files;

static _Atomic uint64_t budget;

DEFINE_CLEANUP(DIR *, closedir)

void debug_cache_set_budget(uint64_t bytes)
{
    budget = bytes;
}

uint64_t debug_cache_room(void)
{
    return budget ?: LARGEST_DOWNLOAD;
}

static void list_files(const char *folder, cached_files *files)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    CLEANUP(closedirp) DIR *entries = fd >= 0 ? fdopendir(fd) : NULL;
    struct stat status;

    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        if (fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode))
            vector_push(files, (struct cached_file){xasprintf("%s/%s", folder, entry->d_name),
                                                    (uint64_t)status.st_size,
                                                    MAX(status.st_atime, status.st_ctime)});
}

static int compare_most_recent_first(const void *a, const void *b)
{
    return COMPARE(((const struct cached_file *)b)->last_used, ((const struct cached_file *)a)->last_used);
}

/* The cache has a folder for each build ID. */
uint64_t debug_cache_trim(const char *folder, uint64_t limit)
{
    CLEANUP(closedirp) DIR *entries = opendir(folder);
    cached_files files = {0};
    uint64_t kept = 0;

    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        if (entry->d_name[strspn(entry->d_name, "0123456789abcdef")] == '\0') {
            AUTO_FREE char *below = xasprintf("%s/%s", folder, entry->d_name);

            list_files(below, &files);
        }
    vector_sort(&files, compare_most_recent_first);
    VECTOR_FOREACH(file, &files) {
        if (kept + file->size <= limit || unlink(file->path) < 0) {
            kept += file->size;
        } else {
            *strrchr(file->path, '/') = '\0';
            (void)rmdir(file->path);
        }
        free(file->path);
    }
    vector_free(&files);
    return kept;
}

static char *path_of(const char *folder, const uint8_t *build_id, size_t size, const char *name)
{
    AUTO_FREE char *hex = xmalloc(2 * size + 1);

    format_hex(hex, build_id, size);
    return xasprintf("%s/%s/%s", folder, hex, name);
}

/* libdebuginfod leaves an empty file for one that no server has. */
int debug_cache_open(const char *folder, const uint8_t *build_id, size_t size, const char *name)
{
    AUTO_FREE char *path = path_of(folder, build_id, size, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;

    return fd >= 0 && fstat(fd, &status) == 0 && status.st_size > 0 ? take_fd(&fd) : -ENOENT;
}

uint64_t debug_cache_prepare(const char *folder, const uint8_t *build_id, size_t size)
{
    uint64_t bytes = budget, kept = bytes / 4;

    if (bytes == 0 || !folder)
        return LARGEST_DOWNLOAD;

    AUTO_FREE char *path = path_of(folder, build_id, size, CACHED_DEBUG_FILE);
    if (access(path, F_OK) < 0)
        kept = MIN(debug_cache_trim(folder, kept), kept);
    return MIN(bytes - kept, LARGEST_DOWNLOAD);
}
