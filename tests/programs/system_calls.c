/* Burns MILLISECONDS in each of two places outside its own code, the kernel and the vDSO, and takes
 * FAULTED_PAGES page faults in touch_pages. */
#include <fcntl.h>
#include <sys/mman.h>

#include "workload.h"

enum {
    FAULTED_PAGES = 20000,
    PAGE_BYTES = 4096
};

OWN_FRAME static void read_zeros(long milliseconds)
{
    static char zeros[1 << 20];
    int fd = open("/dev/zero", O_RDONLY);
    for (long end = thread_milliseconds() + milliseconds; thread_milliseconds() < end;)
        if (read(fd, zeros, sizeof(zeros)) < 0)
            exit(1);
    close(fd);
}

/* The vDSO serves the coarse clock by itself, whatever the machine's clock source. */
OWN_FRAME static void read_clock(long milliseconds)
{
    struct timespec now;
    for (long end = thread_milliseconds() + milliseconds; thread_milliseconds() < end;)
        for (int i = 0; i < 100000; i++)
            clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

OWN_FRAME static void touch_pages(void)
{
    volatile char *page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        exit(1);
    for (int i = 0; i < FAULTED_PAGES; i++) {
        *page = 1;
        madvise((void *)page, PAGE_BYTES, MADV_DONTNEED);
    }
}

int main(int argc, char **argv)
{
    long milliseconds = workload_begin(argc, argv);
    read_zeros(milliseconds);
    read_clock(milliseconds);
    touch_pages();
    return 0;
}
