/* odd_frames MILLISECONDS KIND: spends its time under main -> KIND, in or beneath a frame of that kind. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "workload.h"

#ifndef FAT_KIB
#define FAT_KIB 128
#endif

static long milliseconds;

OWN_FRAME static void burn(void)
{
    for (long end = thread_milliseconds() + milliseconds; thread_milliseconds() < end;)
        BURN(1000000);
}

OWN_FRAME static void handler(int number)
{
    (void)number;
    burn();
}

OWN_FRAME static void signalled(void)
{
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
}

OWN_FRAME static void other_stack(void)
{
    static char stack[1 << 16];

    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
}

OWN_FRAME static void vforked(void)
{
    if (vfork() == 0) {
        burn();
        _exit(0);
    }
    wait(NULL);
}

/* Most of this is in the kernel, beneath a function that has taken its return address off the stack. */
OWN_FRAME static void vforking(void)
{
    for (long end = thread_milliseconds() + milliseconds; thread_milliseconds() < end; wait(NULL))
        if (vfork() == 0)
            _exit(0);
}

OWN_FRAME static void in_coroutine(void)
{
#ifdef __GLIBC__ /* musl has no makecontext */
    static char stack[1 << 16];
    ucontext_t caller, coroutine;

    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, burn, 0);
    swapcontext(&caller, &coroutine);
#endif
}

OWN_FRAME static void stub(void)
{
    for (long end = thread_milliseconds() + milliseconds; thread_milliseconds() < end;)
        for (int call = 0; call < 100000; call++)
            __asm__ volatile("" : : "r"(labs(call)));
}

OWN_FRAME static void fat(void)
{
    char untouched[FAT_KIB * 1024];

    __asm__ volatile("" : : "r"(untouched));
    burn();
    __asm__ volatile("" : : "r"(untouched));
}

OWN_FRAME static void *fork_in_thread(void *unused)
{
    if (fork() == 0) {
        fat();
        _exit(0);
    }
    wait(NULL);
    return unused;
}

static void forked_by_thread(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, fork_in_thread, NULL);
    pthread_join(thread, NULL);
}

OWN_FRAME static void realigned(void)
{
    _Alignas(256) char aligned[256];
    char *sized = alloca((size_t)milliseconds);

    __asm__ volatile("" : : "r"(aligned), "r"(sized));
    burn();
}

OWN_FRAME __attribute__((noreturn)) static void last_words(void)
{
    burn();
    exit(0);
}

/* Its call is its last instruction, so the return address is in whatever follows. */
OWN_FRAME static void never_returns(void)
{
    last_words();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } kinds[] = {{"signalled", signalled},
                 {"other_stack", other_stack},
                 {"vforked", vforked},
                 {"vforking", vforking},
                 {"stub", stub},
                 {"fat", fat},
                 {"realigned", realigned},
                 {"never_returns", never_returns},
                 {"coroutine", in_coroutine},
                 {"forked_by_thread", forked_by_thread}};

    milliseconds = workload_begin(argc, argv);
    for (size_t i = 0; i < sizeof(kinds) / sizeof(kinds[0]); i++)
        if (strcmp(argv[2], kinds[i].name) == 0)
            kinds[i].run();
    return 0;
}
