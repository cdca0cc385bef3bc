/* A library to preload, which pretends that only CPU 0 can count the raw event r1, and none any other. That
 * event is then the CPU clock. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

long syscall(long number, ...) // NOLINT(readability-inconsistent-declaration-parameter-name)
{
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    struct perf_event_attr changed;
    va_list list;

    va_start(list, number);
    void *first = va_arg(list, void *);
    long second = va_arg(list, long), third = va_arg(list, long), fourth = va_arg(list, long),
         fifth = va_arg(list, long), sixth = va_arg(list, long);
    va_end(list);

    const struct perf_event_attr *attributes = first;
    if (number == SYS_perf_event_open && attributes->type == PERF_TYPE_RAW) {
        if ((int)third != 0 || attributes->config != 1) {
            errno = ENOENT;
            return -1;
        }
        changed = *attributes;
        changed.type = PERF_TYPE_SOFTWARE;
        changed.config = PERF_COUNT_SW_CPU_CLOCK;
        first = &changed;
    }
    return real(number, first, second, third, fourth, fifth, sixth);
}
