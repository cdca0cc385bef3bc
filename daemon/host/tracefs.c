#include "host/tracefs.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/mount.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"

/* A mount that is attached nowhere, and ends with its descriptor. glibc has these calls only from 2.36 on. */
static int mount_privately(void)
{
    AUTO_CLOSE int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);

    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
}

static int open_tracefs(void)
{
    static const char *const usual[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};

    for (size_t i = 0; i < ARRAY_SIZE(usual); i++) {
        AUTO_CLOSE int fd = open(usual[i], O_PATH | O_DIRECTORY | O_CLOEXEC);

        if (fd >= 0 && faccessat(fd, "events", F_OK, AT_EACCESS) == 0)
            return take_fd(&fd);
    }
    return mount_privately();
}

int tracefs_find_tracepoint(const char *name)
{
    size_t system_length = strspn(name, NAME_CHARACTERS);
    const char *point = name + system_length + 1;
    char path[PATH_MAX], line[32];
    uint64_t id;

    if (name[system_length] != ':' || point[strspn(point, NAME_CHARACTERS)])
        return -ENOENT;

    AUTO_CLOSE int root = open_tracefs();
    if (root < 0)
        return -EACCES;
    snprintf(path, sizeof(path), "/proc/self/fd/%d/events/%.*s/%s/id", root, (int)system_length, name, point);

    int r = file_read_line(path, line, sizeof(line));
    if (r < 0)
        return r == -ENOTDIR ? -ENOENT : r;
    return parse_unsigned(line, INT_MAX, &id) < 0 ? -EIO : (int)id;
}
