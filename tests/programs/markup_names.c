/* Burns MILLISECONDS in a function and a thread whose names would take over a careless page. Build it with
 * -g0, or the debug information gives the function its harmless name. */
#include <pthread.h>
#include <sys/prctl.h>

#include "workload.h"

static long milliseconds;

void work(void) __asm__("\"</script><img src=x onerror=window.taken=1><!--&amp;'\033[2J\"");

OWN_FRAME void work(void)
{
    while (thread_milliseconds() < milliseconds)
        BURN(100000);
}

static void *run(void *name)
{
    prctl(PR_SET_NAME, name);
    work();
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    milliseconds = workload_begin(argc, argv);
    return pthread_create(&thread, NULL, run, "</script><img>") || pthread_join(thread, NULL);
}
