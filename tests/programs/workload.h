/* What the programs to profile share. Each is run as
 *
 *     PROGRAM MILLISECONDS [wait]
 *
 * and burns that much CPU time, so a loaded machine changes no sample count. With `wait` it first prints
 * "ready" and waits for a byte, or the end, on stdin. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Keeps a function whole and under its own name: no inlining, and no clones such as `f.constprop.0`. */
#ifdef __clang__
#define OWN_FRAME __attribute__((noinline))
#else
#define OWN_FRAME __attribute__((noipa))
#endif

/* About a millisecond for a million steps. A macro on one line, so that its samples have the caller's name
 * and line. Each step needs the one before, which makes the speed independent of the code's alignment. */
#define BURN(steps)                                                   \
    for (unsigned long step = 0, state = 1; step < (steps); step++) { \
        state *= state;                                               \
        __asm__ volatile("" : "+r"(state));                           \
    }

static inline long thread_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Waits for the go-ahead if asked to, and returns MILLISECONDS. */
static inline long workload_begin(int argc, char **argv)
{
    if (argc > 2 && strcmp(argv[argc - 1], "wait") == 0) {
        char go;
        if (write(STDOUT_FILENO, "ready\n", 6) < 0 || read(STDIN_FILENO, &go, 1) < 0)
            exit(1);
    }
    return argc > 1 ? strtol(argv[1], NULL, 10) : 1000;
}
