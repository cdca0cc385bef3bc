#include "host/descriptors.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"

#define RESERVE 32
#define LEAST_FILES 16

static intmax_t limit(void)
{
    struct rlimit limits = {0};

    (void)getrlimit(RLIMIT_NOFILE, &limits);
    return (intmax_t)MIN(limits.rlim_cur, INT32_MAX);
}

/* The kernel gives the lowest number that is free, so a high one means that few are left. */
int descriptors_ration(int fd)
{
    if (fd < 0 || fd < limit() - RESERVE)
        return fd;
    close(fd);
    return -EMFILE;
}

int descriptors_check(struct error *error)
{
    AUTO_CLOSE int next = open("/", O_PATH | O_CLOEXEC);
    intmax_t needed = (next < 0 ? limit() : next) + LEAST_FILES + RESERVE;

    if (needed <= limit())
        return 0;
    return error_set(error, -EMFILE,
                     "the limit of %jd file descriptors is too low to sample; raise `ulimit -Hn`, or "
                     "LimitNOFILE in the unit, to at least %jd",
                     limit(), MAX(2 * needed, 1024));
}
