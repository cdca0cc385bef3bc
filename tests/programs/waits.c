/* Blocks in known places, and prints how long it spent in each, in microseconds.
 *
 *     waits sleeps          a few long sleeps and many short ones, under two callers that look alike
 *     waits flurry          far more sleeps a second than are captured
 *     waits mixed           those, and long ones, through a helper with a large frame
 *     waits switches N      N round trips between two threads on one CPU, and one long sleep among them */
#include <pthread.h>
#include <sched.h>

#include "workload.h"

static int there[2], back[2];

static long microseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Time that has passed without this thread running. */
static long time_off_cpu(void)
{
    return microseconds(CLOCK_MONOTONIC) - microseconds(CLOCK_THREAD_CPUTIME_ID);
}

OWN_FRAME static void long_sleep(void)
{
    usleep(100000);
}

OWN_FRAME static void short_sleep(void)
{
    usleep(2000);
}

OWN_FRAME static void tiny_sleep(void)
{
    for (int i = 0; i < 8000; i++)
        usleep(20);
}

OWN_FRAME static void nap(useconds_t length)
{
    volatile char locals[1024];

    locals[0] = 0;
    usleep(length + (useconds_t)locals[0]);
}

OWN_FRAME static void tiny_naps(void)
{
    for (int i = 0; i < 3000; i++)
        nap(20);
}

OWN_FRAME static void long_nap(void)
{
    nap(100000);
}

static long timed(void (*sleep_once)(void))
{
    long start = time_off_cpu();
    sleep_once();
    return time_off_cpu() - start;
}

OWN_FRAME static void pass(int from, int to)
{
    char byte = 0;
    if (write(to, &byte, 1) != 1 || read(from, &byte, 1) != 1)
        pthread_exit(NULL);
}

static void *echo(void *unused)
{
    for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
        continue;
    return unused;
}

static void stay_on_this_cpu(void)
{
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
}

/* The kernel counts the time that an idle CPU takes to wake as the thread's, so time_off_cpu() would lack it.
 */
static void *keep_cpu_awake(void *unused)
{
    sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
    for (;;)
        continue;
    return unused;
}

int main(int argc, char **argv)
{
    long in_long = 0, in_short = 0;

    if (argc == 2 && strcmp(argv[1], "flurry") == 0) {
        pthread_t spinner;

        stay_on_this_cpu();
        pthread_create(&spinner, NULL, keep_cpu_awake, NULL);
        printf("tiny_sleep %ld\n", timed(tiny_sleep));
        return 0;
    }
    if (argc == 2 && strcmp(argv[1], "mixed") == 0) {
        for (int round = 0; round < 4; round++) {
            timed(tiny_naps);
            in_long += timed(long_nap);
        }
        printf("long_nap %ld\n", in_long);
        return 0;
    }
    if (argc < 3) {
        for (int round = 0; round < 150; round++) {
            in_short += timed(short_sleep);
            in_long += round % 30 == 0 ? timed(long_sleep) : 0;
        }
        printf("long_sleep %ld\nshort_sleep %ld\n", in_long, in_short);
        return 0;
    }

    long trips = strtol(argv[2], NULL, 10), start = microseconds(CLOCK_MONOTONIC);
    pthread_t partner;

    stay_on_this_cpu();
    if (pipe(there) || pipe(back) || pthread_create(&partner, NULL, echo, NULL))
        return 1;
    for (long trip = 0; trip < trips; trip++) {
        pass(back[0], there[1]);
        in_long += trip == trips / 2 ? timed(long_sleep) : 0;
    }
    close(there[1]);
    pthread_join(partner, NULL);
    printf("long_sleep %ld\nelapsed %ld\n", in_long, microseconds(CLOCK_MONOTONIC) - start);
    return 0;
}
