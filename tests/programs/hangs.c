/* Threads that wait in known ways, each named for its way. It prints "started" once they exist, and ends with
 * its input.
 *
 *     hangs stuck [wait]      one thread for each kind of wait, which never ends
 *     hangs rhythms [wait]    threads that sleep again and again, for different lengths
 *     hangs storm [wait]      a thread that blocks far more often than is captured, and then for good
 *     hangs crowd N [wait]    N threads that sleep for good */
#include <poll.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "workload.h"

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER, queue = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static int sockets[2], pipe_ends[2];
static volatile long result; /* keeps calls from being tail calls */

OWN_FRAME static void take_lock(void)
{
    result = pthread_mutex_lock(&held);
}

OWN_FRAME static void await_work(void)
{
    pthread_mutex_lock(&queue);
    for (;;)
        pthread_cond_wait(&has_work, &queue);
}

OWN_FRAME static void await_events(void)
{
    result = poll(&(struct pollfd){pipe_ends[0], POLLIN, 0}, 1, -1);
}

OWN_FRAME static void await_reply(void)
{
    result = recv(sockets[0], &(char){0}, 1, 0);
}

OWN_FRAME static void read_pipe(void)
{
    result = read(pipe_ends[0], &(char){0}, 1);
}

OWN_FRAME static void sleep_for_days(void)
{
    result = sleep(1000000);
}

OWN_FRAME static void await_child(void)
{
    pid_t child = fork();

    if (child == 0) {
        prctl(PR_SET_NAME, "the_child");
        close(pipe_ends[1]);
        read_pipe();
        _exit(0);
    }
    result = waitpid(child, NULL, 0);
}

OWN_FRAME static void short_naps(void)
{
    for (;;)
        usleep(20000);
}

OWN_FRAME static void long_naps(void)
{
    for (;;)
        usleep(700000);
}

OWN_FRAME static void work_and_nap(void)
{
    for (;;) {
        for (long end = thread_milliseconds() + 10; thread_milliseconds() < end;)
            BURN(100000);
        usleep(90000);
    }
}

/* One place, so that its last wait is as unlikely to be captured as those before. */
OWN_FRAME static void storm(void)
{
    prctl(PR_SET_TIMERSLACK, 1);
    for (int left = 20000; left >= 0; left--) {
        if (left == 0)
            prctl(PR_SET_NAME, "calm");
        result = nanosleep(&(struct timespec){left > 0 ? 0 : 1000000, 10000}, NULL);
    }
}

static const struct role {
    const char *mode, *name;
    void (*run)(void);
} roles[] = {
#define ROLE(mode, function)      \
    {                             \
        mode, #function, function \
    }
    ROLE("stuck", take_lock),      ROLE("stuck", await_work),       ROLE("stuck", await_events),
    ROLE("stuck", await_reply),    ROLE("stuck", read_pipe),        ROLE("stuck", sleep_for_days),
    ROLE("stuck", await_child),    ROLE("rhythms", short_naps),     ROLE("rhythms", long_naps),
    ROLE("rhythms", work_and_nap), ROLE("rhythms", sleep_for_days), ROLE("storm", storm),
    ROLE("crowd", sleep_for_days),
};

static void *play(void *argument)
{
    const struct role *role = argument;

    prctl(PR_SET_NAME, role->name);
    role->run();
    return NULL;
}

int main(int argc, char **argv)
{
    long copies = argc > 2 && strcmp(argv[1], "crowd") == 0 ? strtol(argv[2], NULL, 10) : 1;
    pthread_t thread;

    workload_begin(argc, argv);
    if (argc < 2 || pipe(pipe_ends) || socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) ||
        pthread_mutex_lock(&held))
        return 1;
    for (size_t i = 0; i < sizeof(roles) / sizeof(*roles); i++)
        for (long copy = 0; copy < copies && strcmp(roles[i].mode, argv[1]) == 0; copy++)
            if (pthread_create(&thread, NULL, play, (void *)&roles[i]))
                return 1;
    puts("started");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    return 0;
}
