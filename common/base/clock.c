#include "base/clock.h"

#include <time.h>

static int64_t read_clock(clockid_t id)
{
    struct timespec now;

    clock_gettime(id, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

int64_t clock_monotonic(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t clock_wall(void)
{
    return read_clock(CLOCK_REALTIME);
}

int64_t clock_of_process(uint32_t pid)
{
    struct timespec used;
    clockid_t id;

    if (clock_getcpuclockid((pid_t)pid, &id) != 0 || clock_gettime(id, &used) < 0)
        return -1;
    return used.tv_sec * SECOND + used.tv_nsec;
}

int64_t clock_of_thread(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

int64_t clock_time_asleep(void)
{
    return read_clock(CLOCK_BOOTTIME) - clock_monotonic();
}

int64_t clock_wall_offset(void)
{
    int64_t narrowest = INT64_MAX, offset = 0;

    /* Being preempted between two readings would look like a step, so the tightest of a few is kept. */
    for (int attempt = 0; attempt < 3; attempt++) {
        int64_t before = clock_monotonic(), wall = clock_wall(), width = clock_monotonic() - before;

        if (width < narrowest) {
            narrowest = width;
            offset = wall - before - width / 2;
        }
    }
    return offset;
}
