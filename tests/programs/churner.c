/* churner SEED OTHER_BUILD [wait]: never stays the same for long, until it is killed.
 *
 * It loads and unloads two builds of relay.c, which are beside it as NAME.1 and NAME.2. It also forks, starts
 * threads, and now and then execs the other build of itself. Only CALL_FIRST calls the first library, and
 * only CALL_SECOND the second, so a stack shows whether its names are right.
 *
 * A byte on stdin asks for a storm of mappings, and is echoed when that is over. */
#include <dlfcn.h>
#include <err.h>
#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "workload.h"

#define STORM 60000 /* more records than the largest ring holds */

typedef void entry(long milliseconds);

static const char *self;
static unsigned seed;

static long roll(long sides)
{
    return rand_r(&seed) % sides;
}

OWN_FRAME static void CALL_FIRST(entry *enter, long milliseconds)
{
    enter(milliseconds);
}

OWN_FRAME static void CALL_SECOND(entry *enter, long milliseconds)
{
    enter(milliseconds);
}

OWN_FRAME static void *visit(void *unused)
{
    long number = 1 + roll(2);
    char path[4096];

    snprintf(path, sizeof(path), "%s.%ld", self, number);
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        errx(1, "%s", dlerror());
    (number == 1 ? CALL_FIRST : CALL_SECOND)((entry *)dlsym(library, "enter"), 1 + roll(30));
    dlclose(library);
    return unused;
}

static void visit_in_child(void)
{
    pid_t child = fork();

    if (child == 0) {
        visit(NULL);
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

static void visit_in_thread(void)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, visit, NULL) == 0)
        pthread_join(thread, NULL);
}

static void storm_if_asked(void)
{
    char byte;

    if (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) <= 0 || read(STDIN_FILENO, &byte, 1) != 1)
        return;

    void *page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 2 * STORM; i++)
        mprotect(page, 4096, i % 2 ? PROT_NONE : PROT_READ | PROT_EXEC);
    munmap(page, 4096);
    if (write(STDOUT_FILENO, &byte, 1) < 0)
        exit(1);
}

int main(int argc, char **argv)
{
    char next_seed[16];

    self = argv[0];
    seed = (unsigned)workload_begin(argc, argv);
    for (long choice; (choice = roll(60)) > 0;) {
        storm_if_asked();
        if (choice < 15)
            visit_in_child();
        else if (choice < 20)
            visit_in_thread();
        else
            visit(NULL);
    }
    snprintf(next_seed, sizeof(next_seed), "%ld", roll(1000000000));
    return execl(argv[2], argv[2], next_seed, self, NULL);
}
