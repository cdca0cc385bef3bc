/* Does a fixed amount of work, in ROUNDS rounds of about 3 ms: 30% each in parse and checksum, 25% in
 * compress, and 15% in render, which is at the bottom of a recursion. -DCHECKSUM_PERCENT=120 makes checksum
 * slower. */
#include "workload.h"

#ifndef CHECKSUM_PERCENT
#define CHECKSUM_PERCENT 100
#endif

OWN_FRAME static void parse(unsigned long steps)
{
    BURN(30 * steps);
}

OWN_FRAME static void checksum(unsigned long steps)
{
    BURN(30 * steps * CHECKSUM_PERCENT / 100);
}

OWN_FRAME static void compress(unsigned long steps)
{
    BURN(25 * steps);
}

OWN_FRAME static void render(unsigned long steps)
{
    BURN(15 * steps);
}

// NOLINTNEXTLINE(misc-no-recursion)
OWN_FRAME static void descend(int depth, unsigned long steps)
{
    if (depth > 0)
        descend(depth - 1, steps);
    else
        render(steps);
}

int main(int argc, char **argv)
{
    long rounds = workload_begin(argc, argv);

    /* Rounds differ in length, so that they cannot fall into step with the sampling timer. */
    for (long round = 0; round < rounds; round++) {
        unsigned long steps = 20000 + (unsigned long)round * 7919 % 20000;

        parse(steps);
        checksum(steps);
        compress(steps);
        descend(5, steps);
    }
    return 0;
}
