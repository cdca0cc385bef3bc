/* Burns MILLISECONDS in each of several threads whose names would break a careless format. */
#include <pthread.h>
#include <sys/prctl.h>

#include "workload.h"

static const char *const names[] = {
    "semi;colon", "semi_colon", "two\nlines 7",    "bad\xff\xc3", "\033[2J\"q\\",
    "żółw 🐢",     "",           "cut at 15 byteé",
};

static long milliseconds;

OWN_FRAME static void named_work(void)
{
    while (thread_milliseconds() < milliseconds)
        BURN(100000);
}

static void *run(void *name)
{
    prctl(PR_SET_NAME, name);
    named_work();
    return NULL;
}

int main(int argc, char **argv)
{
    milliseconds = workload_begin(argc, argv);
    for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, run, (void *)names[i]) != 0)
            return 1;
        pthread_join(thread, NULL);
    }
    return 0;
}
