/* mapper: maps and unmaps code as the lines on stdin say, and answers each when it is done.
 *
 *     load PATH     unloads the last library, and loads this build of relay.c; answers with its address
 *     unload
 *     call N        spends N milliseconds in main -> visit -> the library's `enter`
 *     burn N        spends them in main -> at_home
 *     toggle N      makes one page executable N times, as a JIT compiler does
 *     scatter N     does so once to each of N pages, which are then all unmapped
 *     map N         maps its own file N more times
 *     fork N        starts N children that wait for it to end
 *     name TEXT     renames its thread
 *     move          goes on in a second thread, and ends the first
 *     exec PATH     goes on as that build of this program
 *
 * It stays on one CPU, so that all its records go to one ring. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "workload.h"

#ifndef HOME
#define HOME at_home
#endif

#define PAGE ((size_t)4096)

static void *library;

static void *load(const char *path)
{
    if (library)
        dlclose(library);
    library = path ? dlopen(path, RTLD_NOW) : NULL;
    return library ? dlsym(library, "enter") : NULL;
}

OWN_FRAME static void visit(long milliseconds)
{
    ((void (*)(long))dlsym(library, "enter"))(milliseconds);
}

OWN_FRAME static void HOME(long milliseconds)
{
    for (long end = thread_milliseconds() + milliseconds; thread_milliseconds() < end;)
        BURN(200000);
}

static void toggle(char *pages, size_t count, size_t stride)
{
    for (size_t i = 0; i < count; i++)
        if (mprotect(pages + i * stride, PAGE, PROT_READ | PROT_EXEC) < 0 ||
            mprotect(pages + i * stride, PAGE, PROT_NONE) < 0)
            err(1, "mprotect");
}

static char *reserve(size_t size)
{
    return mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static void scatter(size_t count)
{
    char *pages = reserve(count * 2 * PAGE);

    toggle(pages, count, 2 * PAGE);
    munmap(pages, count * 2 * PAGE);
}

static void map_self(long count)
{
    int fd = open("/proc/self/exe", O_RDONLY);

    while (count-- > 0)
        if (mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
            err(1, "mmap");
    close(fd);
}

static void start_children(long count)
{
    while (count-- > 0)
        if (fork() == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            pause();
            _exit(0);
        }
}

int main(void);

static void *succeed(void *first)
{
    pthread_join((pthread_t)first, NULL);
    exit(main());
}

static void move(void)
{
    pthread_t second;

    pthread_create(&second, NULL, succeed, (void *)pthread_self()); // NOLINT(performance-no-int-to-ptr)
    pthread_exit(NULL);
}

int main(void)
{
    char line[512], *page = reserve(PAGE);
    void *address = NULL;
    cpu_set_t one = {0};

    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
    while (printf("%p\n", address) > 0 && fflush(stdout) == 0 && fgets(line, sizeof(line), stdin)) {
        const char *verb = strtok(line, " \n"), *argument = strtok(NULL, "\n");
        long number = argument ? strtol(argument, NULL, 10) : 0;

        if (strcmp(verb, "load") == 0 || strcmp(verb, "unload") == 0)
            address = load(argument);
        else if (strcmp(verb, "call") == 0)
            visit(number);
        else if (strcmp(verb, "burn") == 0)
            HOME(number);
        else if (strcmp(verb, "toggle") == 0)
            toggle(page, (size_t)number, 0);
        else if (strcmp(verb, "scatter") == 0)
            scatter((size_t)number);
        else if (strcmp(verb, "map") == 0)
            map_self(number);
        else if (strcmp(verb, "fork") == 0)
            start_children(number);
        else if (strcmp(verb, "name") == 0)
            prctl(PR_SET_NAME, argument);
        else if (strcmp(verb, "move") == 0)
            move();
        else if (!argument || strcmp(verb, "exec") != 0 || execl(argument, argument, NULL) < 0)
            errx(1, "cannot %s", verb);
    }
    return 0;
}
