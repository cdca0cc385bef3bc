/* Spends its time in main -> NAME, where NAME is given with -D. Built with -DLIBRARY, it is only `enter`.
 *
 *     relay MILLISECONDS [PROGRAM ARGUMENT...]    goes on to exec that program */
#include "workload.h"

OWN_FRAME static void NAME(long milliseconds)
{
    for (long end = thread_milliseconds() + milliseconds; thread_milliseconds() < end;)
        BURN(200000);
}

#ifdef LIBRARY
void enter(long milliseconds);

void enter(long milliseconds)
{
    NAME(milliseconds);
}
#else
int main(int argc, char **argv)
{
    NAME(workload_begin(argc, argv));
    return argc > 3 ? execv(argv[2], argv + 2) : 0;
}
#endif
