#include "client/heap/apart.h"

#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/heap/glibc.h"

#define THREAD_FLAGS (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM)

struct errand {
    bool (*job)(void *argument);
    void *argument;
    bool result;
};

static __thread bool is_apart;

static int run_errand(void *argument)
{
    struct errand *errand = argument;

    /* The first came with Linux 5.9, and spares copying the program's table. */
    if (syscall(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE) < 0)
        syscall(SYS_unshare, CLONE_FILES);
    is_apart = true;
    errand->result = errand->job(errand->argument);
    is_apart = false;
    return 0;
}

bool run_apart(bool (*job)(void *argument), void *argument)
{
    static _Alignas(16) char stack[32 * KIB];
    struct errand errand = {job, argument, false};
    uint64_t all_signals = UINT64_MAX, mask;

    if (__libc_single_threaded || is_apart)
        return job(argument);

    /* None of the program's handlers may run in a thread that libc does not know. */
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all_signals, &mask, sizeof(mask));
    int tid = __clone(run_errand, stack + sizeof(stack), THREAD_FLAGS | CLONE_VFORK, &errand);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask));
    return tid < 0 ? job(argument) : errand.result;
}
