/* interruptions MILLISECONDS: spins on the clock under 16 KB of stack, about what a compiler has, and prints
 * the start and length of each interruption, in nanoseconds. */
#include "../../programs/workload.h"

#define SHORTEST_GAP 500
#define MOST_GAPS 1000000

static long gaps[MOST_GAPS][2];

static long nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

OWN_FRAME static size_t spin(long duration)
{
    volatile char locals[16000];
    size_t count = 0;

    for (size_t i = 0; i < sizeof(locals); i++)
        locals[i] = 1;
    for (long last = nanoseconds(), end = last + duration; last < end && count < MOST_GAPS;) {
        long now = nanoseconds();

        gaps[count][0] = last;
        gaps[count][1] = now - last;
        count += now - last > SHORTEST_GAP;
        last = now;
    }
    return count;
}

int main(int argc, char **argv)
{
    size_t count = spin(workload_begin(argc, argv) * 1000000);

    for (size_t i = 0; i < count; i++)
        printf("%ld %ld\n", gaps[i][0], gaps[i][1]);
    return 0;
}
