#include "reload.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "collect/procfs.h"

int reload_read(int argc, char **argv, const struct config *running, struct config *ret, struct error *error)
{
    int r = config_load(argc, argv, ret, error);

    if (r >= 0 && !text_equal(ret->socket, running->socket))
        r = error_set(error, -EINVAL, "a new socket takes a restart");
    if (r >= 0 && !text_equal(ret->listen.address ?: "", running->listen.address ?: ""))
        r = error_set(error, -EINVAL, "adding, changing or removing listen takes a restart");
    if (r < 0)
        config_free(ret);
    return MIN(r, 0);
}

/* One that began later only has the same number. */
static bool has_ended(uint32_t pid, int64_t since)
{
    struct process_stat stat;

    return !procfs_is_running(pid) || !procfs_stat(pid, &stat) || stat.start_time > since;
}

void reload_drop_ended_targets(struct config *config, int64_t since)
{
    bool had_targets = config->pids.count + config->cgroups.count > 0;
    size_t pids = 0, cgroups = 0;

    VECTOR_FOREACH(pid, &config->pids) {
        if (has_ended(*pid, since))
            log_warning("pid %" PRIu32 " is gone, and no longer sampled", *pid);
        else
            config->pids.items[pids++] = *pid;
    }
    VECTOR_FOREACH(cgroup, &config->cgroups) {
        if (access(*cgroup, F_OK) == 0) {
            config->cgroups.items[cgroups++] = *cgroup;
            continue;
        }
        log_warning("the cgroup %s is gone, and no longer sampled", *cgroup);
        free(*cgroup);
    }
    config->pids.count = pids;
    config->cgroups.count = cgroups;
    config->no_collect |= had_targets && pids + cgroups == 0;
}
