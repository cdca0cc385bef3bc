#include "client/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/vector.h"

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

/* Where this line of mountinfo shows the cgroup, or NULL. A mount may show only a subtree; without a cgroup,
 * this gives the top of that. */
static char *folder_in_mount(char *line, const char *cgroup)
{
    if (!strstr(line, " - cgroup2 "))
        return NULL;
    for (int skipped = 0; skipped < 3; skipped++)
        strsep(&line, " ");

    char *root = strsep(&line, " "), *mount_point = strsep(&line, " ");
    if (!mount_point)
        return NULL;
    const char *rest = !cgroup ? "" : text_equal(root, "/") ? cgroup : text_after(cgroup, unescape(root));
    if (!rest || (*rest && *rest != '/'))
        return NULL;
    return xasprintf("%s%s", unescape(mount_point), text_equal(rest, "/") ? "" : rest);
}

static char *find_folder(const char *cgroup)
{
    CLEANUP(buffer_free) struct buffer mounts = {0};
    char *folder = NULL;

    if (file_read_path("/proc/self/mountinfo", LARGEST_PROC_FILE, &mounts) < 0)
        return NULL;
    for (char *rest = buffer_text(&mounts); rest && !folder;)
        folder = folder_in_mount(strsep(&rest, "\n"), cgroup);
    return folder;
}

static char *find_own_folder(void)
{
    CLEANUP(buffer_free) struct buffer cgroups = {0};
    const char *cgroup = NULL;

    if (file_read_path("/proc/self/cgroup", LARGEST_PROC_FILE, &cgroups) < 0)
        return NULL;
    for (char *rest = buffer_text(&cgroups); rest && !cgroup;)
        cgroup = text_after(strsep(&rest, "\n"), "0::");
    if (!cgroup || text_after(cgroup, "/..")) /* outside the cgroup namespace */
        return NULL;
    return find_folder(cgroup);
}

static void add_children(const char *folder, string_vector *paths)
{
    DIR *children = opendir(folder);

    if (!children)
        return;
    for (const struct dirent *entry; (entry = readdir(children));)
        if (entry->d_type == DT_DIR && !text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            vector_push(paths, xasprintf("%s/%s", folder, entry->d_name));
    closedir(children);
}

static bool is_of_unit(const char *folder, const char *unit)
{
    const char *suffix = text_after(text_base_name(folder), unit);

    return suffix && (text_equal(suffix, ".service") || (!*suffix && strchr(unit, '.')));
}

/* Level by level, so that the system's unit is found before a user's or a container's of the same name. */
int cgroup_find_unit(const char *unit, char **ret, struct error *error)
{
    CLEANUP(string_vector_free) string_vector folders = {0};
    char *top = find_folder(NULL);
    const char *found = NULL;

    if (!top)
        return error_set(error, -ENOENT,
                         "--unit needs the cgroup v2 hierarchy, which is not mounted; use --pid");
    vector_push(&folders, top);
    for (size_t next = 0; !found && next < folders.count;)
        for (size_t level_end = folders.count; next < level_end; next++) {
            const char *folder = folders.items[next];

            if (!is_of_unit(folder, unit))
                add_children(folder, &folders);
            else if (found)
                return error_set(error, -EINVAL,
                                 "several units are called %s; choose one with --cgroup: %s, %s", unit, found,
                                 folder);
            else
                found = folder;
        }
    if (!found)
        return error_set(error, -ENOENT, "no unit called %s is running; see systemctl list-units", unit);
    *ret = xstrdup(found);
    return 0;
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
    CLEANUP(string_vector_free) string_vector children = {0};

    add_children(folder, &children);
    VECTOR_FOREACH(child, &children)
        evacuate(*child, refuge);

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
