#include "client/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"

#define LARGEST_PROC_FILE (64 * MIB)
#define REMOVAL_TRIES 100

/* mountinfo writes a space as \040. */
static char *unescape(char *text)
{
    char *to = text;

    for (const char *from = text; *from; to++)
        if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
            from += 4;
        } else {
            *to = *from++;
        }
    *to = '\0';
    return text;
}

/* Where this line of mountinfo shows the cgroup, or NULL. A mount may show only a subtree. */
static char *folder_in_mount(char *line, const char *cgroup)
{
    if (!strstr(line, " - cgroup2 "))
        return NULL;
    for (int skipped = 0; skipped < 3; skipped++)
        strsep(&line, " ");

    char *root = strsep(&line, " "), *mount_point = strsep(&line, " ");
    if (!mount_point)
        return NULL;
    const char *rest = text_equal(root, "/") ? cgroup : text_after(cgroup, unescape(root));
    if (!rest || (*rest && *rest != '/'))
        return NULL;
    return xasprintf("%s%s", unescape(mount_point), text_equal(rest, "/") ? "" : rest);
}

static char *find_own_folder(void)
{
    CLEANUP(buffer_free) struct buffer cgroups = {0};
    CLEANUP(buffer_free) struct buffer mounts = {0};
    const char *cgroup = NULL;
    char *folder = NULL;

    if (file_read_path("/proc/self/cgroup", LARGEST_PROC_FILE, &cgroups) < 0 ||
        file_read_path("/proc/self/mountinfo", LARGEST_PROC_FILE, &mounts) < 0)
        return NULL;
    for (char *rest = buffer_text(&cgroups); rest && !cgroup;)
        cgroup = text_after(strsep(&rest, "\n"), "0::");
    if (!cgroup || text_after(cgroup, "/..")) /* outside the cgroup namespace */
        return NULL;
    for (char *rest = buffer_text(&mounts); rest && !folder;)
        folder = folder_in_mount(strsep(&rest, "\n"), cgroup);
    return folder;
}

static int move_process(const char *pid, const char *folder)
{
    AUTO_FREE char *path = xasprintf("%s/cgroup.procs", folder);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);

    return fd < 0 ? negative_errno() : file_write_all(fd, pid, strlen(pid));
}

char *cgroup_enclose(pid_t pid)
{
    AUTO_FREE char *parent = find_own_folder();
    AUTO_FREE char *number = xasprintf("%d", pid);
    AUTO_FREE char *folder = parent ? xasprintf("%s/perfconv-record-%s", parent, number) : NULL;

    if (!folder || mkdir(folder, 0755) < 0)
        return NULL;
    if (move_process(number, folder) == 0)
        return TAKE(folder);
    rmdir(folder);
    return NULL;
}

/* Also removes the cgroups that the command made below its own. */
static int evacuate(const char *folder, const char *refuge) // NOLINT(misc-no-recursion)
{
    AUTO_FREE char *list = xasprintf("%s/cgroup.procs", folder);
    CLEANUP(buffer_free) struct buffer pids = {0};
    DIR *children = opendir(folder);

    for (const struct dirent *entry; children && (entry = readdir(children));)
        if (entry->d_type == DT_DIR && !text_equal(entry->d_name, ".") && !text_equal(entry->d_name, "..")) {
            AUTO_FREE char *child = xasprintf("%s/%s", folder, entry->d_name);

            evacuate(child, refuge);
        }
    if (children)
        closedir(children);

    (void)file_read_path(list, LARGEST_PROC_FILE, &pids);
    for (char *rest = buffer_text(&pids); rest && *rest;) {
        const char *pid = strsep(&rest, "\n");

        if (!text_equal(pid, "0")) /* one from another PID namespace; written, it would mean this process */
            move_process(pid, refuge);
    }
    return rmdir(folder) < 0 && errno != ENOENT ? negative_errno() : 0;
}

void cgroup_dissolve(char *folder)
{
    if (!folder)
        return;

    AUTO_FREE char *parent = xstrndup(folder, (size_t)(text_base_name(folder) - folder));
    int r = evacuate(folder, parent);

    /* Survivors may fork as they are moved, and a process that is exiting cannot be moved. */
    for (int tries = 1; r == -EBUSY && tries < REMOVAL_TRIES; tries++) {
        usleep(10000);
        r = evacuate(folder, parent);
    }
    if (r < 0)
        log_warning("cannot remove the cgroup %s: %s", folder, strerror(-r));
    free(folder);
}
