#include "host/environment.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "host/host.h"
#include "host/process_files.h"

#define MAX_ENVIRONMENT (6 * MIB) /* as much as exec takes */

static int open_text(const char *text)
{
    AUTO_CLOSE int fd = memfd_create("labels", MFD_CLOEXEC);

    if (fd < 0 || pwrite(fd, text, strnlen(text, HOST_MAX_LABELS_TEXT), 0) < 0)
        return negative_errno();
    return take_fd(&fd);
}

int environment_open_labels(uint32_t pid)
{
    AUTO_CLOSE int fd = process_open(pid, "environ", O_RDONLY);
    CLEANUP(buffer_free) struct buffer environment = {0};
    int r = fd < 0 ? fd : file_read_all(fd, MAX_ENVIRONMENT, &environment);

    if (r < 0)
        return r;
    if (environment.size == 0)
        return -EAGAIN;

    const char *variable = buffer_text(&environment), *end = variable + environment.size;
    for (; variable < end; variable += strlen(variable) + 1) {
        const char *value = text_after(variable, "PERFCONV_LABELS=");

        if (value)
            return open_text(value);
    }
    return -ENODATA;
}
