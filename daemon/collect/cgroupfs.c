#include "collect/cgroupfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/cgroup_v1.h"
#include "collect/procfs.h"

#define TOP_ID 1
#define FIRST_NAMESPACE_ID 0xeffffffbU /* PROC_CGROUP_INIT_INO */

static void list_children(int fd, const char *relative, string_vector *pending)
{
    DIR *folder = fdopendir(fd);

    if (!folder) {
        closep(&fd);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_type == DT_DIR && !text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            vector_push(pending, xasprintf("%s/%s", relative, entry->d_name));
    closedir(folder);
}

void cgroupfs_walk(int folder_fd, cgroup_visitor visit, void *context)
{
    CLEANUP(string_vector_free) string_vector pending = {0};

    vector_push(&pending, xstrdup(""));
    while (pending.count > 0) {
        AUTO_FREE char *relative = pending.items[--pending.count];
        AUTO_CLOSE int fd =
            openat(folder_fd, *relative ? relative + 1 : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        struct stat status;

        if (fd < 0 || fstat(fd, &status) < 0)
            continue;
        visit(context, fd, status.st_ino, relative);
        if (status.st_nlink != 2)
            list_children(take_fd(&fd), relative, &pending);
    }
}

static void add_members(void *context, int folder_fd, uint64_t id, const char *relative)
{
    AUTO_CLOSE int fd = openat(folder_fd, "cgroup.procs", O_RDONLY | O_CLOEXEC);
    CLEANUP(buffer_free) struct buffer contents = {0};
    u32_vector *pids = context;

    (void)id;
    (void)relative;
    if (fd < 0 || file_read_all(fd, 64 * MIB, &contents) < 0)
        return;
    for (char *next = buffer_text(&contents), *end;; next = end) {
        uint32_t pid = (uint32_t)strtoul(next, &end, 10);

        if (end == next)
            break;
        if (pid > 0) /* 0 stands for a process outside this PID namespace */
            vector_push(pids, pid);
    }
}

void cgroupfs_list_processes(int folder_fd, u32_vector *pids)
{
    cgroupfs_walk(folder_fd, add_members, pids);
}

static bool is_top(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && status.st_ino == TOP_ID;
}

/* In a cgroup namespace a new mount shows only a subtree, so a mount from the host is preferred. */
int cgroupfs_open_root(void)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    char text[2 * PATH_MAX];
    struct mntent mount;
    int best = -1;

    if (!mounts)
        return negative_errno();
    while (!is_top(best) && getmntent_r(mounts, &mount, text, sizeof(text))) {
        AUTO_CLOSE int fd = text_equal(mount.mnt_type, "cgroup2")
                                ? open(mount.mnt_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                                : -1;

        if (best < 0 || is_top(fd)) {
            closep(&best);
            best = take_fd(&fd);
        }
    }
    endmntent(mounts);
    return best < 0 ? -ENOENT : best;
}

/* Relative to the top of the caller's cgroup namespace, so it may begin with /.. */
static char *path_in_namespace(uint32_t pid)
{
    CLEANUP(buffer_free) struct buffer contents = {0};

    buffer_add_byte(&contents, '\n');
    if (procfs_read(pid, "cgroup", 64 * KIB, &contents) < 0)
        return NULL;

    char *in_v1 = cgroup_v1_path_in(buffer_text(&contents));
    if (in_v1)
        return in_v1;

    const char *line = strstr(buffer_text(&contents), "\n0::/");
    return line ? xstrndup(line + 4, strcspn(line + 4, "\n")) : NULL;
}

/* Where the top of the daemon's cgroup namespace lies below the root: "" unless the root is outside it. */
static char namespace_top[PATH_MAX];

/* The daemon's own cgroup is known by both paths, and the difference is that top. */
static void try_as_own(void *context, int folder_fd, uint64_t id, const char *relative)
{
    const char *own = text_equal(context, "/") ? "" : context;
    CLEANUP(u32_vector_free) u32_vector pids = {0};

    if (text_ends_with(relative, own))
        add_members(&pids, folder_fd, id, relative);
    VECTOR_FOREACH(pid, &pids)
        if (*pid == (uint32_t)getpid())
            snprintf(namespace_top, sizeof(namespace_top), "%.*s", (int)(strlen(relative) - strlen(own)),
                     relative);
}

static bool is_in_namespace(void)
{
    struct stat status;

    return stat("/proc/self/ns/cgroup", &status) == 0 && status.st_ino != FIRST_NAMESPACE_ID;
}

static void find_namespace_top(void)
{
    if (!is_in_namespace())
        return;

    AUTO_CLOSE int root = cgroupfs_open_root();
    AUTO_FREE char *own = path_in_namespace((uint32_t)getpid());
    if (root >= 0 && own)
        cgroupfs_walk(root, try_as_own, own);
}

char *cgroupfs_path_of(uint32_t pid)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    AUTO_FREE char *path = path_in_namespace(pid);
    const char *rest = path;

    if (!path)
        return NULL;
    pthread_once(&once, find_namespace_top);

    size_t length = strlen(namespace_top);
    for (; text_after(rest, "/../") || text_equal(rest, "/.."); rest += strlen("/..")) {
        if (length == 0)
            return NULL;
        while (namespace_top[--length] != '/')
            continue;
    }
    if (text_equal(rest, "/"))
        rest = "";
    return length == 0 && !*rest ? xstrdup("/") : xasprintf("%.*s%s", (int)length, namespace_top, rest);
}

const char *cgroupfs_explain_view(void)
{
    AUTO_CLOSE int root = cgroupfs_open_root();

    if (is_top(root) || !is_in_namespace())
        return NULL;
    return "the daemon is in a cgroup namespace, so processes outside its own cgroups get no cgroup, unit, "
           "container or pod; mount the host's /sys/fs/cgroup there, read-only";
}
