/* The caller only points at a mapping. What is mapped there, and so what will be read, is found out here. */
#include "host/interpreter/attach.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "host/interpreter/identify.h"
#include "host/process_files.h"
#include "host/watchdog.h"

static atomic_int map_fd = -1;
static unsigned allowed_kinds = ~0U;

/* The descriptor's number stays the same, since another thread may be using it. */
void interpreter_use_map(int fd)
{
    if (map_fd < 0)
        map_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    else
        dup3(fd, map_fd, O_CLOEXEC);
}

void interpreter_allow(unsigned kinds)
{
    allowed_kinds = kinds;
}

/* False while an exec is under way. */
static bool read_program_bounds(uint32_t pid, struct interpreter *ret)
{
    /* The fields, as numbered in proc(5). The start of the stack comes right after the end of the code. */
    enum {
        STATE = 3,
        END_CODE = 27
    };
    AUTO_CLOSE int fd = process_open(pid, "stat", O_RDONLY);
    CLEANUP(buffer_free) struct buffer stat = {0};
    char *next = fd >= 0 && file_read_all(fd, 4 * KIB, &stat) == 0 ? strrchr(buffer_text(&stat), ')') : NULL;

    for (int field = STATE; next && field <= END_CODE; field++)
        next = strchr(next + 1, ' ');
    if (!next)
        return false;
    ret->end_code = strtoull(next, &next, 10);
    ret->start_stack = strtoull(next, &next, 10);
    return ret->end_code && ret->start_stack;
}

static int describe_address(uint32_t pid, uint64_t address, struct interpreter *ret)
{
    uint64_t origin;
    AUTO_CLOSE int fd = watchdog_screen(process_open_code_at(pid, address, &origin));

    if (fd < 0)
        return fd;

    struct interpreter_file file = interpreter_identify(fd, watchdog_file_identity(fd));
    if (!file.layout || !(allowed_kinds & 1U << file.kind))
        return -EPERM;
    ret->layout = *file.layout;
    ret->globals = origin - file.code_shift + file.globals;
    return 0;
}

int interpreter_attach(uint32_t pid, uint64_t address)
{
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, pid, 0);
    struct interpreter before = {0}, found = {0};

    if (process < 0 || !read_program_bounds(pid, &before))
        return -ESRCH;

    int r = describe_address(pid, address, &found);
    if (r < 0)
        return r;

    /* The mapping must be that of the very program whose bounds these are. */
    if (!read_program_bounds(pid, &found) || found.start_stack != before.start_stack ||
        found.end_code != before.end_code)
        return -ESRCH;
    return bpf_map_update_elem(map_fd, &process, &found, BPF_ANY) < 0 ? negative_errno() : 0;
}
