#include "process/cgroup_names.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "collect/cgroupfs.h"
#include "process/pods.h"

#define MAX_REMEMBERED 16384
#define WALK_INTERVAL (200 * MILLISECOND)

void cgroup_names_free(struct cgroup_names *names)
{
    HASH_MAP_FOREACH(entry, &names->labels)
        label_set_release(entry->pointer);
    hash_map_free(&names->labels);
}

static void remember(void *context, int folder_fd, uint64_t id, const char *path)
{
    struct cgroup_names *names = context;
    struct hash_entry *entry = hash_map_put(&names->labels, id);

    (void)folder_fd;
    if (!entry->pointer)
        entry->pointer = cgroup_labels_create(*path ? path : "/");
}

uint64_t cgroup_names_read(struct cgroup_names *names, uint32_t pid)
{
    AUTO_FREE char *path = cgroupfs_path_of(pid);
    uint64_t id = path ? hash_text(path, 0) | 1 : 0;

    if (names->labels.count > MAX_REMEMBERED)
        cgroup_names_free(names);
    if (path)
        remember(names, -1, id, path);
    return id;
}

static void look_up(struct cgroup_names *names, uint64_t id, uint32_t pid, int64_t now)
{
    AUTO_CLOSE int root = cgroupfs_open_root();
    AUTO_FREE char *path = cgroupfs_path_of(pid);
    struct stat status;

    if (root < 0) {
        hash_map_put(&names->labels, id)->pointer = cgroup_labels_create(path);
    } else if (path && fstatat(root, path + 1, &status, AT_EMPTY_PATH) == 0 && status.st_ino == id) {
        remember(names, root, id, path);
    } else if (now >= names->next_walk) {
        names->next_walk = now + WALK_INTERVAL;
        cgroupfs_walk(root, remember, names);
        hash_map_put(&names->labels, id);
    }
}

struct label_set *cgroup_labels_renew(struct label_set *labels)
{
    const char *path = labels ? params_get(&labels->labels, LABEL_CGROUP) : NULL;
    struct pod_place pod;

    if (!path || !cgroup_path_find_pod(path, &pod))
        return labels;

    struct label_set *renewed = cgroup_labels_create(path);
    label_set_release(labels);
    return renewed;
}

struct label_set *cgroup_names_find(struct cgroup_names *names, uint64_t id, uint32_t pid, int64_t now)
{
    if (names->pods_generation != pods_generation()) {
        names->pods_generation = pods_generation();
        HASH_MAP_FOREACH(entry, &names->labels)
            entry->pointer = cgroup_labels_renew(entry->pointer);
    }
    if (!hash_map_find(&names->labels, id)) {
        if (names->labels.count > MAX_REMEMBERED)
            cgroup_names_free(names);
        look_up(names, id, pid, now);
    }
    return hash_map_pointer(&names->labels, id);
}

struct label_set *cgroup_labels_create(const char *path)
{
    if (!path)
        return NULL;

    AUTO_FREE char *copy = xstrdup(path);
    param_list labels = {0};
    struct pod_place pod;

    params_add(&labels, LABEL_CGROUP, path);

    /* The innermost of each is the telling one: a user's service rather than user@1000.service. */
    for (char *rest = copy, *folder; (folder = strsep(&rest, "/"));) {
        AUTO_FREE char *container = cgroup_folder_container(folder);

        if (text_ends_with(folder, ".service") || text_ends_with(folder, ".scope"))
            params_set(&labels, LABEL_UNIT, folder);
        if (container)
            params_set(&labels, LABEL_CONTAINER, container);
    }
    if (cgroup_path_find_pod(path, &pod))
        pods_label(&pod, &labels);
    return label_set_create(&labels);
}
