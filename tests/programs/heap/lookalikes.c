/* Leaks through stacks that begin alike, at one depth, in turn. Caller N leaks 100 blocks of N bytes. */
#include <alloca.h>

#include "../workload.h"

static void *volatile sink;

OWN_FRAME static void allocate(size_t size)
{
    sink = malloc(size);
}

/* Its frame is as large as it takes to put the stack pointer at floor, so only BP leads to its caller. The
 * frames of earlier calls are still there, unused. */
OWN_FRAME static void descend(size_t size, const char *floor)
{
    const char *room = alloca((size_t)((char *)__builtin_frame_address(0) - floor));

    __asm__ volatile("" : : "r"(room));
    allocate(size);
}

#define CALLER(number, locals, call)                                    \
    OWN_FRAME static void caller_##number(const char *floor)            \
    {                                                                   \
        char untouched[locals];                                         \
                                                                        \
        __asm__ volatile("" : : "r"(untouched), "r"(floor) : "memory"); \
        call;                                                           \
    }

CALLER(1, 16, allocate(1))
CALLER(2, 16, allocate(2))
CALLER(3, 1024, descend(3, floor))
CALLER(4, 2048, descend(4, floor))

int main(void)
{
    void (*volatile callers[])(const char *) = {caller_1, caller_2, caller_3, caller_4};
    const char *floor = (char *)__builtin_frame_address(0) - 16384;

    for (int i = 0; i < 400; i++)
        callers[i % 4](floor);
    return 0;
}
