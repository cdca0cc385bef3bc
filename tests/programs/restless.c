/* restless rename|map COUNT: renames its thread, or maps and unmaps its own code, so many times. Prints the
 * CPU time that this took, in seconds. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    int fd = open("/proc/self/exe", O_RDONLY);
    double start = now();

    if (argc != 3 || fd < 0)
        return 2;
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--)
        if (strcmp(argv[1], "rename") == 0)
            prctl(PR_SET_NAME, left % 2 ? "odd" : "even");
        else
            munmap(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0), 4096);
    printf("%f\n", now() - start);
    return 0;
}
