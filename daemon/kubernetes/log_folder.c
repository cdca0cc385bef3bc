#include "kubernetes/log_folder.h"

#include <dirent.h>
#include <limits.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "process/pods.h"

#define WATCHED_INTERVAL MINUTE
#define UNWATCHED_INTERVAL SECOND
#define LOG_SUFFIX ".log"

/* No name in Kubernetes has an underscore. */
static bool split_in_three(char *name, char *parts[static 3])
{
    for (size_t i = 0; i < 3; i++)
        if (!(parts[i] = strsep(&name, "_")) || !*parts[i])
            return false;
    return !name;
}

static void add_pod(char *name)
{
    char *parts[3];

    if (split_in_three(name, parts))
        pods_add_pod((struct pod_names){.namespace = parts[0], .pod = parts[1]}, parts[2]);
}

/* The kubelet cuts a name that is too long for a file, which takes the end off the id. */
static void add_container(char *name)
{
    size_t length = strlen(name);
    char *parts[3];

    if (!text_ends_with(name, LOG_SUFFIX))
        return;
    name[length - strlen(LOG_SUFFIX)] = '\0';

    char *id = split_in_three(name, parts) ? strrchr(parts[2], '-') : NULL;
    if (!id || id == parts[2])
        return;
    *id++ = '\0';
    if (is_container_id(id) || (length == NAME_MAX && strlen(id) >= PODS_FEWEST_ID_DIGITS))
        pods_add_container((struct pod_names){.namespace = parts[1], .pod = parts[0]}, parts[2], id);
}

/* Returns 1 if changes will be told, 0 if they must be looked for, or a negative errno value. */
static int read_names(const struct log_folder *folder, enum pod_source source, struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder->path, source == PODS_BY_UID ? "pods" : "containers");
    uint32_t changes = IN_CREATE | IN_DELETE | IN_MOVE | IN_MOVE_SELF | IN_DELETE_SELF;
    bool is_watched = inotify_add_watch(folder->changes, path, changes) >= 0;
    DIR *listing = opendir(path);

    if (!listing)
        return error_set(error, negative_errno(), "%s: %m", path);
    pods_begin_listing(source);
    for (struct dirent *entry; (entry = readdir(listing));) {
        AUTO_FREE char *name = xstrdup(entry->d_name);

        (source == PODS_BY_UID ? add_pod : add_container)(name);
    }
    closedir(listing);
    pods_sweep(source);
    return is_watched;
}

/* A node has some hundred names, so each change has them all read. Returns how long to pause. */
static int64_t read_folder(struct log_folder *folder)
{
    char events[4 * KIB];
    struct error error;

    while (read(folder->changes, events, sizeof(events)) > 0)
        continue;

    int pods = read_names(folder, PODS_BY_UID, &error);
    int containers = read_names(folder, PODS_BY_CONTAINER, &error);
    reader_thread_report(&folder->thread, pods < 0 || containers < 0 ? &error : NULL);
    return pods > 0 && containers > 0 ? WATCHED_INTERVAL : UNWATCHED_INTERVAL;
}

static void follow(void *argument)
{
    struct log_folder *folder = argument;

    for (int64_t pause = UNWATCHED_INTERVAL; reader_thread_pause(&folder->thread, folder->changes, pause);)
        pause = read_folder(folder);
}

int log_folder_start(struct log_folder *folder, const char *path, struct error *error)
{
    folder->path = path;
    folder->changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

    int r = reader_thread_start(&folder->thread, "perfconv-logs", "the names of pods", error);
    if (r < 0)
        return r;
    read_folder(folder);
    worker_submit(folder->thread.worker, follow, folder);
    return 0;
}

void log_folder_stop(struct log_folder *folder)
{
    reader_thread_stop(&folder->thread);
    closep(&folder->changes);
}
