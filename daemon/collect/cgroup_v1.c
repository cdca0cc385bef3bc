#include "collect/cgroup_v1.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

/* A line is NUMBER:CONTROLLER,CONTROLLER:PATH. */
static char *find_path(const char *cgroups, const char *controller)
{
    AUTO_FREE char *copy = xstrdup(cgroups);

    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        for (char *names = strsep(&line, ":"); line && names;)
            if (text_equal(strsep(&names, ","), controller))
                return xstrdup(line);
    }
    return NULL;
}

char *cgroup_v1_path_in(const char *cgroups)
{
    AUTO_FREE char *of_perf = find_path(cgroups, "perf_event");

    return of_perf ? find_path(cgroups, "name=systemd") ?: TAKE(of_perf) : NULL;
}

bool cgroup_v1_is_used(void)
{
    CLEANUP(buffer_free) struct buffer cgroups = {0};

    (void)file_read_path("/proc/self/cgroup", 64 * KIB, &cgroups);

    AUTO_FREE char *path = cgroup_v1_path_in(buffer_text(&cgroups));
    return path;
}
