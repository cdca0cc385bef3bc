/* Spends its time in a static function, two inlined calls deep. Tests strip it. */
#include "workload.h"

#ifndef STEPS
#define STEPS 1000000
#endif

static inline __attribute__((always_inline)) void mix(void)
{
    BURN(STEPS); /* mark: mix */
}

static inline __attribute__((always_inline)) void digest(void)
{
    mix();
}

OWN_FRAME static void handle_request(void)
{
    digest();
}

int main(int argc, char **argv)
{
    for (long end = workload_begin(argc, argv) + thread_milliseconds(); thread_milliseconds() < end;)
        handle_request();
    return 0;
}
