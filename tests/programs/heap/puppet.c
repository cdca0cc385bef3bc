/* Does what each line of its input says, and then prints "done":
 *
 *     first SIZE, second SIZE    allocate, from a function of that name
 *     many COUNT                 allocate so many blocks of 100 bytes
 *     plugin PATH NAME           load a library, have its function allocate 1000 bytes, and unload it
 *     signal, coroutine          allocate 1000 bytes in a signal handler, or on a stack of its own
 *     free                       release all that, but for what `first` allocated
 *     churn COUNT                allocate and release so many blocks
 *     close                      close every descriptor above 2
 *     exec PATH                  become that program, without the library
 */
#include <dlfcn.h>
#include <signal.h>
#include <ucontext.h>

#include "../workload.h"

static void *blocks[1000000], *volatile sink;
static size_t count;

OWN_FRAME static void first(size_t size)
{
    sink = malloc(size);
}

OWN_FRAME static void second(size_t size)
{
    blocks[count++] = malloc(size); // NOLINT(bugprone-signal-handler): the signal comes from raise()
}

OWN_FRAME static void churn(size_t size)
{
    free(sink = malloc(size));
}

OWN_FRAME static void use_plugin(const char *path, const char *name)
{
    void *library = dlopen(path, RTLD_NOW);
    void *(*allocate)(size_t) = library ? dlsym(library, name) : NULL;

    if (!allocate)
        exit(1);
    blocks[count++] = allocate(1000);
    dlclose(library);
}

OWN_FRAME static void handle_signal(int number)
{
    (void)number;
    second(1000);
}

OWN_FRAME static void coroutine(void)
{
    second(1000);
}

static void run_coroutine(void)
{
    static char stack[16384];
    static ucontext_t here, there;

    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    there.uc_link = &here;
    makecontext(&there, coroutine, 0);
    swapcontext(&here, &there);
}

OWN_FRAME static void obey(const char *verb, const char *argument, const char *name)
{
    size_t number = strtoul(argument, NULL, 10);

    if (strcmp(verb, "first") == 0)
        first(number);
    if (strcmp(verb, "second") == 0)
        second(number);
    while (strcmp(verb, "many") == 0 && number-- > 0)
        second(100);
    while (strcmp(verb, "churn") == 0 && number-- > 0)
        churn(100000);
    while (strcmp(verb, "free") == 0 && count > 0)
        free(blocks[--count]);
    if (strcmp(verb, "plugin") == 0)
        use_plugin(argument, name);
    if (strcmp(verb, "signal") == 0)
        raise(SIGUSR1);
    if (strcmp(verb, "coroutine") == 0)
        run_coroutine();
    if (strcmp(verb, "close") == 0)
        closefrom(3);
    if (strcmp(verb, "exec") == 0 && unsetenv("LD_PRELOAD") == 0)
        execl(argument, argument, NULL);
}

int main(void)
{
    char line[1024];

    signal(SIGUSR1, handle_signal);
    while (fgets(line, sizeof(line), stdin)) {
        char verb[16] = "", argument[512] = "", name[64] = "";

        sscanf(line, "%15s %511s %63s", verb, argument, name);
        obey(verb, argument, name);
        if (write(STDOUT_FILENO, "done\n", 5) < 0)
            return 1;
    }
    return 0;
}
