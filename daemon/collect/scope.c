#include "collect/scope.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "collect/cgroup_v1.h"
#include "collect/cgroupfs.h"
#include "collect/procfs.h"

#define MAX_REMEMBERED_CGROUPS 65536

/* A thread's id stands for its process. */
static int add_pid(struct scope *scope, uint32_t id, bool is_resumed, struct error *error)
{
    uint32_t pid = procfs_process_of(id) ?: is_resumed ? id : 0;

    if (pid == 0)
        return error_set(error, -ESRCH, "cannot sample pid %" PRIu32 ": there is no such process", id);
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

/* -ENOTDIR if it is not a cgroup of the version that perf uses. */
static int open_cgroup(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct statfs filesystem;

    if (fd < 0)
        return negative_errno();
    return fstatfs(fd, &filesystem) == 0 &&
                   filesystem.f_type == (cgroup_v1_is_used() ? CGROUP_SUPER_MAGIC : CGROUP2_SUPER_MAGIC)
               ? take_fd(&fd)
               : -ENOTDIR;
}

static int add_cgroups(struct scope *scope, const string_vector *given, bool await, struct error *error)
{
    CLEANUP(string_vector_free) string_vector paths = {0};

    VECTOR_FOREACH(path, given)
        vector_push(&paths, realpath(*path, NULL) ?: xstrdup(*path));
    vector_sort(&paths, compare_paths); /* ancestors first */

    VECTOR_FOREACH(path, &paths) {
        AUTO_CLOSE int fd = open_cgroup(*path);
        bool repeated = false;

        if (fd < 0 && !(await && fd == -ENOENT))
            return error_set(error, -ENOTDIR, "cannot sample the cgroup %s: %s", *path,
                             fd != -ENOTDIR        ? strerror(-fd)
                             : cgroup_v1_is_used() ? "this host has cgroup v1, so only a folder of its "
                                                     "perf_event hierarchy will do; or use --pid"
                                                   : "it is not a folder of the cgroup v2 hierarchy");
        VECTOR_FOREACH(earlier, &scope->cgroups)
            repeated |= is_at_or_below(*path, earlier->path);
        if (!repeated)
            vector_push(&scope->cgroups, (struct scope_cgroup){xstrdup(*path), fd < 0 ? -1 : take_fd(&fd)});
    }
    return 0;
}

int scope_open(const u32_vector *pids, const string_vector *cgroups, bool is_resumed, struct scope *ret,
               struct error *error)
{
    *ret = (struct scope){0};

    /* Nothing would tell whether a sample of a pid is one that a cgroup's event takes too. */
    if (pids->count > 0 && cgroups->count > 0 && cgroup_v1_is_used())
        return error_set(error, -EINVAL, "with cgroup v1, give either --pid or --cgroup, not both");

    int r = add_cgroups(ret, cgroups, is_resumed, error);
    for (size_t i = 0; r == 0 && i < pids->count; i++)
        r = add_pid(ret, pids->items[i], is_resumed, error);
    if (r < 0)
        scope_close(ret);
    return r;
}

void scope_close(struct scope *scope)
{
    VECTOR_FOREACH(cgroup, &scope->cgroups) {
        closep(&cgroup->fd);
        free(cgroup->path);
    }
    vector_free(&scope->cgroups);
    vector_free(&scope->pids);
    hash_map_free(&scope->covered);
}

bool scope_follow_cgroups(struct scope *scope)
{
    bool changed = false;

    VECTOR_FOREACH(cgroup, &scope->cgroups) {
        bool was_open = cgroup->fd >= 0;

        if (was_open && faccessat(cgroup->fd, "cgroup.procs", F_OK, 0) == 0)
            continue;
        closep(&cgroup->fd);

        int fd = open_cgroup(cgroup->path);
        cgroup->fd = MAX(fd, -1);
        changed |= was_open || fd >= 0;
    }
    if (changed)
        hash_map_free(&scope->covered);
    return changed;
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
        VECTOR_FOREACH(cgroup, &scope->cgroups)
            if (cgroup->fd >= 0)
                cgroupfs_walk(cgroup->fd, mark_covered, &scope->covered);
    }
    return hash_map_put(&scope->covered, id)->number;
}

void scope_list_processes(const struct scope *scope, u32_vector *pids)
{
    if (scope_is_host(scope))
        procfs_list_processes(pids);
    VECTOR_FOREACH(pid, &scope->pids)
        vector_push(pids, *pid);
    VECTOR_FOREACH(cgroup, &scope->cgroups)
        if (cgroup->fd >= 0)
            cgroupfs_list_processes(cgroup->fd, pids);
}
