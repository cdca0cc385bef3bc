#include "collect/cgroupfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/procfs.h"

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

int cgroupfs_open_root(void)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    char text[2 * PATH_MAX];
    struct mntent mount;
    int fd = -1;

    if (!mounts)
        return negative_errno();
    while (fd < 0 && getmntent_r(mounts, &mount, text, sizeof(text)))
        if (text_equal(mount.mnt_type, "cgroup2"))
            fd = open(mount.mnt_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    endmntent(mounts);
    return fd < 0 ? -ENOENT : fd;
}

char *cgroupfs_path_of(uint32_t pid)
{
    CLEANUP(buffer_free) struct buffer contents = {0};

    buffer_add_byte(&contents, '\n');
    if (procfs_read(pid, "cgroup", 64 * KIB, &contents) < 0)
        return NULL;

    const char *line = strstr(buffer_text(&contents), "\n0::/");
    return line ? xstrndup(line + 4, strcspn(line + 4, "\n")) : NULL;
}
