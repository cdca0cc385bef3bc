/* Burns MILLISECONDS in each of four places: the main thread, a thread that exists before the go-ahead,
 * a thread started after it, and a child forked after it. */
#include <pthread.h>
#include <sys/wait.h>

#include "workload.h"

static pthread_barrier_t go_ahead;
static long milliseconds;

OWN_FRAME static void burn(void)
{
    for (long end = thread_milliseconds() + milliseconds; thread_milliseconds() < end;)
        BURN(1000000);
}

OWN_FRAME static void *early_thread(void *unused)
{
    pthread_barrier_wait(&go_ahead);
    burn();
    return unused;
}

OWN_FRAME static void *late_thread(void *unused)
{
    burn();
    return unused;
}

OWN_FRAME static void child_process(void)
{
    burn();
    _exit(0);
}

int main(int argc, char **argv)
{
    pthread_t early, late;
    pthread_barrier_init(&go_ahead, NULL, 2);
    if (pthread_create(&early, NULL, early_thread, NULL) != 0)
        return 1;

    milliseconds = workload_begin(argc, argv);
    pid_t child = fork();
    if (child == 0)
        child_process();
    if (child < 0 || pthread_create(&late, NULL, late_thread, NULL) != 0)
        return 1;
    pthread_barrier_wait(&go_ahead);
    burn();

    pthread_join(early, NULL);
    pthread_join(late, NULL);
    return waitpid(child, NULL, 0) == child ? 0 : 1;
}
