/* fat_frames MILLISECONDS: spends its time under 300 frames of 1 KB. */
#include "../../programs/workload.h"

OWN_FRAME static void descend(int depth, long milliseconds)
{
    volatile char locals[1000];

    locals[0] = 0;
    if (depth > 1)
        descend(depth - 1, milliseconds);
    else
        while (thread_milliseconds() < milliseconds)
            BURN(1000000);
    locals[1] = locals[0];
}

int main(int argc, char **argv)
{
    descend(300, workload_begin(argc, argv));
    return 0;
}
