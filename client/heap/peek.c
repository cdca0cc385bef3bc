#include "client/heap/peek.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/heap/cpu.h"

#define LONGEST_INSTRUCTIONS 32

/* The address is passed as a set of signals, with an invalid request. The kernel reads the set first, so it
 * answers EFAULT if that fails and EINVAL otherwise, and changes nothing. */
bool peek_is_readable(uint64_t address)
{
    return address >= CPU_PAGE && syscall(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) < 0 &&
           errno == EINVAL;
}

struct reader peek_around(uint64_t address, size_t more)
{
    const uint64_t reach = LONGEST_INSTRUCTIONS + more * CPU_PAGE;
    uint64_t start = address & ~(CPU_PAGE - 1), end = start + CPU_PAGE;

    if (!peek_is_readable(start))
        return (struct reader){0};
    while (address - start < reach && peek_is_readable(start - CPU_PAGE))
        start -= CPU_PAGE;
    while (end - address < reach && peek_is_readable(end))
        end += CPU_PAGE;
    return (struct reader){pointer_to(start), end - start, .position = address - start};
}
