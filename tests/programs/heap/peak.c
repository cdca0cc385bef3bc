/* Holds MEGABYTES for a while, and frees them all well before it ends. */
#include "../workload.h"

#define MOST_MEGABYTES 1000
#define MEGABYTE (1 << 20)

static void *volatile blocks[MOST_MEGABYTES];

OWN_FRAME static void hoard(long index)
{
    blocks[index] = malloc(MEGABYTE);
}

int main(int argc, char **argv)
{
    long count = workload_begin(argc, argv) % MOST_MEGABYTES;

    for (long i = 0; i < count; i++)
        hoard(i);
    usleep(200000);
    for (long i = 0; i < count; i++)
        free(blocks[i]);
    usleep(100000);
    return 0;
}
