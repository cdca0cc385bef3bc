/* Spends three quarters of its time in main -> heavy -> inlined, and one quarter in main -> light. */
#include "workload.h"

static inline __attribute__((always_inline)) void inlined(unsigned long steps)
{
    BURN(steps); /* mark: inlined */
}

OWN_FRAME static void heavy(unsigned long steps)
{
    inlined(3 * steps); /* mark: heavy */
}

OWN_FRAME static void light(unsigned long steps)
{
    BURN(steps); /* mark: light */
}

int main(int argc, char **argv)
{
    long end = workload_begin(argc, argv);
    end += thread_milliseconds();
    /* Rounds differ in length, so that they cannot fall into step with the sampling timer. */
    for (unsigned long round = 0; thread_milliseconds() < end; round++) {
        unsigned long steps = 300000 + round * 104729 % 400000;
        heavy(steps); /* mark: main calls heavy */
        light(steps); /* mark: main calls light */
    }
    return 0;
}
