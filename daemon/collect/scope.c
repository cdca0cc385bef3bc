#include "collect/scope.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "collect/cgroupfs.h"
#include "collect/procfs.h"

#define MAX_REMEMBERED_CGROUPS 65536

/* A thread's id stands for its process. */
static int add_pid(struct scope *scope, uint32_t id, struct error *error)
{
    CLEANUP(buffer_free) struct buffer status = {0};

    (void)procfs_read(id, "status", 4 * KIB, &status);
    const char *line = strstr(buffer_text(&status), "\nTgid:");
    if (!line || !procfs_is_running(id))
        return error_set(error, -ESRCH, "cannot sample pid %" PRIu32 ": there is no such process", id);

    uint32_t pid = (uint32_t)strtoul(line + strlen("\nTgid:"), NULL, 10);
    VECTOR_FOREACH(known, &scope->pids)
        if (*known == pid)
            return 0;
    vector_push(&scope->pids, pid);
    return 0;
}

static bool is_at_or_below(const char *path, const char *ancestor)
{
    const char *rest = text_after(path, ancestor);

    return rest && (*rest == '\0' || *rest == '/');
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int add_cgroups(struct scope *scope, const string_vector *given, struct error *error)
{
    CLEANUP(string_vector_free) string_vector paths = {0};

    VECTOR_FOREACH(path, given) {
        char *real = realpath(*path, NULL);

        if (!real)
            return error_set(error, -ENOENT, "cannot sample the cgroup %s: %m", *path);
        vector_push(&paths, real);
    }
    vector_sort(&paths, compare_paths); /* ancestors first */

    for (size_t i = 0; i < paths.count; i++) {
        AUTO_CLOSE int fd = open(paths.items[i], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        struct statfs filesystem;
        bool repeated = false;

        if (fd < 0 || fstatfs(fd, &filesystem) < 0 || filesystem.f_type != CGROUP2_SUPER_MAGIC)
            return error_set(error, -ENOTDIR, "cannot sample the cgroup %s: %s", paths.items[i],
                             fd < 0 ? strerror(errno) : "it is not a folder of the cgroup v2 hierarchy");
        for (size_t earlier = 0; earlier < i; earlier++)
            repeated |= is_at_or_below(paths.items[i], paths.items[earlier]);
        if (!repeated)
            vector_push(&scope->cgroups, take_fd(&fd));
    }
    return 0;
}

int scope_open(const u32_vector *pids, const string_vector *cgroups, struct scope *ret, struct error *error)
{
    *ret = (struct scope){0};

    int r = add_cgroups(ret, cgroups, error);
    for (size_t i = 0; r == 0 && i < pids->count; i++)
        r = add_pid(ret, pids->items[i], error);
    if (r < 0)
        scope_close(ret);
    return r;
}

void scope_close(struct scope *scope)
{
    VECTOR_FOREACH(fd, &scope->cgroups)
        close(*fd);
    vector_free(&scope->cgroups);
    vector_free(&scope->pids);
    hash_map_free(&scope->covered);
}

static void mark_covered(void *context, int folder_fd, uint64_t id, const char *relative)
{
    (void)folder_fd;
    (void)relative;
    hash_map_put(context, id)->number = true;
}

bool scope_covers_cgroup(struct scope *scope, uint64_t id)
{
    if (scope->cgroups.count == 0)
        return false;
    /* A cgroup never moves, so one look settles it for good. */
    if (!hash_map_find(&scope->covered, id)) {
        if (scope->covered.count > MAX_REMEMBERED_CGROUPS)
            hash_map_free(&scope->covered);
        VECTOR_FOREACH(fd, &scope->cgroups)
            cgroupfs_walk(*fd, mark_covered, &scope->covered);
    }
    return hash_map_put(&scope->covered, id)->number;
}

void scope_list_processes(const struct scope *scope, u32_vector *pids)
{
    if (scope_is_host(scope))
        procfs_list_processes(pids);
    VECTOR_FOREACH(pid, &scope->pids)
        vector_push(pids, *pid);
    VECTOR_FOREACH(fd, &scope->cgroups)
        cgroupfs_list_processes(*fd, pids);
}
