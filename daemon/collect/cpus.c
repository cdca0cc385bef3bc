#include "collect/cpus.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "base/file.h"

/* The file has a list such as 0-3,8-11. glibc's counts leave out the gaps, and some versions the CPUs that
 * the process may not run on. */
static int count_in(const char *path)
{
    CLEANUP(buffer_free) struct buffer list = {0};
    int highest = 0;

    if (file_read_path(path, 64 * KIB, &list) < 0)
        return get_nprocs_conf();
    for (char *rest = buffer_text(&list); rest;)
        highest = (int)strtol(strsep(&rest, ",-"), NULL, 10);
    return highest + 1;
}

int cpus_count_possible(void)
{
    return count_in("/sys/devices/system/cpu/possible");
}

int cpus_count_online(void)
{
    return count_in("/sys/devices/system/cpu/online");
}
