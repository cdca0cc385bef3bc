/* interruptions MILLISECONDS: spins on the clock under 16 KB of stack, about what a compiler has, and prints
 * for how many nanoseconds it was interrupted. Long gaps are left out, being other processes' turns. */
#include "../../programs/workload.h"

#define SHORTEST_GAP 500
#define LONGEST_GAP 100000

static long nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

OWN_FRAME static long spin(long duration)
{
    volatile char locals[16000];
    long stolen = 0;

    for (size_t i = 0; i < sizeof(locals); i++)
        locals[i] = 1;
    for (long last = nanoseconds(), run = 0; run < duration;) {
        long now = nanoseconds(), gap = now - last;

        run += gap < LONGEST_GAP ? gap : 0;
        stolen += gap > SHORTEST_GAP && gap < LONGEST_GAP ? gap : 0;
        last = now;
    }
    return stolen;
}

int main(int argc, char **argv)
{
    printf("%ld\n", spin(workload_begin(argc, argv) * 1000000));
    return 0;
}
