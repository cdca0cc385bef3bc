/* short_threads MILLISECONDS MODE [wait]: burns that CPU time, and prints how many microseconds it and its
 * children used in user space and in all.
 *
 *     starter     in main -> step -> work; after each 2 ms it starts and joins a thread that does nothing
 *     threads     in threads of 0.2 ms
 *     children    in children of 0.5 ms
 *     long        in two children, one after the other
 *     late-MODE   in a child that it starts first
 *     earlier     as starter, and waits for a child that burned as much before it was ready
 *
 * It stays on one CPU, where the kernel switches straight from one of its threads to the other. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "workload.h"

static long thread_microseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

OWN_FRAME static void work(long microseconds)
{
    for (long end = thread_microseconds() + microseconds; thread_microseconds() < end;)
        BURN(50000);
}

static void *run_thread(void *microseconds)
{
    work(*(long *)microseconds);
    return NULL;
}

static void in_thread(long microseconds)
{
    pthread_t thread;

    pthread_create(&thread, NULL, run_thread, &microseconds);
    pthread_join(thread, NULL);
}

static void start_child(long microseconds)
{
    if (fork() == 0) {
        work(microseconds);
        _exit(0);
    }
}

static long microseconds_of(struct timeval time)
{
    return time.tv_sec * 1000000 + time.tv_usec;
}

static long used(int with_kernel)
{
    struct rusage own, children;

    getrusage(RUSAGE_SELF, &own);
    getrusage(RUSAGE_CHILDREN, &children);
    return microseconds_of(own.ru_utime) + microseconds_of(children.ru_utime) +
           with_kernel * (microseconds_of(own.ru_stime) + microseconds_of(children.ru_stime));
}

OWN_FRAME static void step(const char *mode, long total)
{
    if (strcmp(mode, "threads") == 0) {
        in_thread(200);
    } else if (strcmp(mode, "children") == 0 || strcmp(mode, "long") == 0) {
        start_child(strcmp(mode, "long") == 0 ? total / 2 : 500);
        wait(NULL);
    } else {
        work(2000);
        in_thread(0);
    }
}

int main(int argc, char **argv)
{
    const char *mode = argv[2];
    long total = strtol(argv[1], NULL, 10) * 1000;
    cpu_set_t one = {0};

    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
    if (strcmp(mode, "earlier") == 0) {
        start_child(total);
        waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOWAIT);
    }
    workload_begin(argc, argv);
    if (strncmp(mode, "late-", 5) == 0) {
        if (fork() > 0)
            return wait(NULL) < 0;
        mode += 5;
    }
    wait(NULL);

    long user = used(0), all = used(1);
    while (used(1) - all < total)
        step(mode, total);
    printf("%ld %ld\n", used(0) - user, used(1) - all);
    return 0;
}
