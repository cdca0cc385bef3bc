#include "host/sleepers.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"

static int list_fd = -1;

void sleepers_use_link(int list_link)
{
    closep(&list_fd);
    list_fd = fcntl(list_link, F_DUPFD_CLOEXEC, 0);
}

int sleepers_list_waits(void)
{
    AUTO_CLOSE int iterator = bpf_iter_create(list_fd);
    char nothing;

    return iterator < 0 || read(iterator, &nothing, 1) < 0 ? negative_errno() : 0;
}
