/* Spends its time in main -> a -> b. */
#include "workload.h"

OWN_FRAME static void b(void)
{
    BURN(1000000);
}

OWN_FRAME static void a(void)
{
    b();
}

int main(int argc, char **argv)
{
    long end = workload_begin(argc, argv);
    end += thread_milliseconds();
    while (thread_milliseconds() < end)
        a();
    return 0;
}
