/* deep MILLISECONDS DEPTH [wait]: spends its time in main -> descend (DEPTH times) -> bottom. */
#include "workload.h"

OWN_FRAME static void bottom(long milliseconds)
{
    for (long end = thread_milliseconds() + milliseconds; thread_milliseconds() < end;)
        BURN(1000000);
}

OWN_FRAME static void descend(long depth, long milliseconds)
{
    if (depth > 1)
        descend(depth - 1, milliseconds);
    else
        bottom(milliseconds);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    descend(strtol(argv[2], NULL, 10), workload_begin(argc, argv));
    return 0;
}
