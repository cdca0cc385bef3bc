#include "reload.h"

#include <unistd.h>

#include "base/text.h"

/* One that was in the scope before may be between two lives. A new one is more likely mistyped. */
static int check_new_cgroups(const struct config *config, const struct config *running, struct error *error)
{
    VECTOR_FOREACH(cgroup, &config->cgroups) {
        bool is_known = false;

        VECTOR_FOREACH(known, &running->cgroups)
            is_known |= text_equal(*known, *cgroup);
        if (!is_known && access(*cgroup, F_OK) < 0)
            return error_set(error, -EINVAL, "cannot sample the cgroup %s: %m", *cgroup);
    }
    return 0;
}

int reload_read(int argc, char **argv, const struct config *running, struct config *ret, struct error *error)
{
    int r = config_load(argc, argv, ret, error);

    if (r >= 0 && !text_equal(ret->socket, running->socket))
        r = error_set(error, -EINVAL, "a new socket takes a restart");
    if (r >= 0 && !text_equal(ret->listen.address ?: "", running->listen.address ?: ""))
        r = error_set(error, -EINVAL, "adding, changing or removing listen takes a restart");
    if (r >= 0)
        r = check_new_cgroups(ret, running, error);
    if (r < 0)
        config_free(ret);
    return MIN(r, 0);
}
