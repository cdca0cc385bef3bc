/* Threads allocate, and free each other's blocks, while the first forks, loads a library and closes every
 * descriptor. It prints a sum that depends on the contents of the blocks, on errno and on descriptor numbers.
 */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "../workload.h"

enum {
    THREADS = 16,
    STEPS = 5000,
    FORKS = 30,
    SLOTS = 64,
};

static _Atomic(long *) slots[SLOTS];
static atomic_long sum;

static void release(long *block)
{
    sum += block ? *block : 0;
    free(block);
}

OWN_FRAME static void *work(void *unused)
{
    for (long step = 0; step < STEPS; step++) {
        errno = EDOM;
        long *block = malloc(sizeof(*block));

        *block = step;
        block = realloc(block, (size_t)(8 + step * 97 % 60000)); // NOLINT(bugprone-suspicious-realloc-usage)
        release(atomic_exchange(&slots[step % SLOTS], block));
        sum += errno;
    }
    return unused;
}

OWN_FRAME static void leak_in_child(void)
{
    static void *volatile block;

    block = malloc(20000000);
    _exit(block ? 7 : 1);
}

int main(void)
{
    pthread_t threads[THREADS];
    int status;

    /* Or glibc's malloc reads files of its own, and sets errno when closefrom() takes one away. */
    mallopt(M_ARENA_MAX, THREADS);
    mallopt(M_TRIM_THRESHOLD, INT_MAX);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < FORKS; i++) {
        void *library = dlopen("libm.so.6", RTLD_NOW);

        if (!library || dlclose(library) != 0)
            return 1;
        closefrom(3);
        if (fork() == 0)
            leak_in_child();
        sum += wait(&status) > 0 ? status : -1;
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < SLOTS; i++)
        release(slots[i]);
    printf("%ld %d\n", sum, dup(0));
    return 0;
}
