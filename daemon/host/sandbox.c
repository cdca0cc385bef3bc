#include "host/sandbox.h"

#include <grp.h>
#include <linux/perf_event.h>
#include <linux/securebits.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"

#if defined(__SANITIZE_ADDRESS__)
#define CHECKS_FOR_LEAKS 1
#elif defined(__has_feature)
#define CHECKS_FOR_LEAKS __has_feature(address_sanitizer)
#else
#define CHECKS_FOR_LEAKS 0
#endif

/* Notably absent: execve, fork, ptrace, kill, process_vm_readv, bpf, perf_event_open, mount and chown. */
static const char allowed_calls[] =
    /* memory */
    "brk madvise membarrier memfd_create mmap mprotect mremap munmap "
    /* threads, signals and time */
    "clock_getres clock_gettime clock_nanosleep exit exit_group futex gettimeofday nanosleep restart_syscall "
    "rseq rt_sigaction rt_sigprocmask rt_sigreturn rt_sigtimedwait sched_getaffinity sched_yield "
    "set_robust_list sigaltstack time timer_create timer_delete timer_settime "
    /* facts */
    "getcpu getcwd getegid geteuid getgid getpid getppid getrandom getrlimit getrusage gettid getuid sysinfo "
    "uname "
    /* descriptors */
    "close dup dup2 dup3 epoll_create1 epoll_ctl epoll_pwait epoll_wait eventfd2 fcntl inotify_add_watch "
    "inotify_init1 inotify_rm_watch lseek pidfd_open pipe pipe2 poll ppoll pread64 preadv pselect6 "
    "pwrite64 read readv select timerfd_create timerfd_settime write writev "
    /* files */
    "access faccessat faccessat2 fadvise64 fallocate fchmod fdatasync flock fstat fstatfs fsync ftruncate "
    "getdents64 lstat mkdir mkdirat newfstatat open openat readlink readlinkat rename renameat renameat2 "
    "rmdir stat statfs statx umask unlink unlinkat utimensat "
    /* sockets */
    "accept accept4 bind connect getpeername getsockname getsockopt recvfrom recvmmsg recvmsg sendmmsg "
    "sendmsg sendto setsockopt shutdown socketpair"
#if CHECKS_FOR_LEAKS
    " clone getdents prctl prlimit64 ptrace wait4" /* LeakSanitizer stops the process from a second one */
#endif
    ;

#define ARGUMENT(number, value)                       \
    {                                                 \
        number, SCMP_CMP_MASKED_EQ, UINT32_MAX, value \
    }

static const struct {
    const char *call;
    struct scmp_arg_cmp condition;
} conditional_calls[] = {
    {"clone", {0, SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD}},
    {"prlimit64", {2, SCMP_CMP_EQ, 0, 0}},
    {"prctl", ARGUMENT(0, PR_SET_NAME)},
    {"ioctl", ARGUMENT(1, FIONREAD)},
    {"ioctl", ARGUMENT(1, FIONBIO)},
    {"ioctl", ARGUMENT(1, PERF_EVENT_IOC_ENABLE)},
    {"ioctl", ARGUMENT(1, PERF_EVENT_IOC_ID)},
    {"ioctl", ARGUMENT(1, PERF_EVENT_IOC_SET_BPF)},
    {"ioctl", ARGUMENT(1, PERF_EVENT_IOC_SET_OUTPUT)},
    {"socket", ARGUMENT(0, AF_UNIX)},
    {"socket", ARGUMENT(0, AF_INET)},
    {"socket", ARGUMENT(0, AF_INET6)},
};

/* A name that this architecture does not have is skipped. */
static int allow(scmp_filter_ctx filter, const char *name, const struct scmp_arg_cmp *condition)
{
    int number = seccomp_syscall_resolve_name(name);

    return number < 0 ? 0
                      : seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, number, condition ? 1 : 0, condition);
}

/* Other calls fail as if the kernel lacked them, which libraries know how to live with. */
static int filter_system_calls(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    AUTO_FREE char *names = xstrdup(allowed_calls);
    int r = filter ? 0 : -ENOMEM;

    for (char *rest = names, *name; r == 0 && (name = strsep(&rest, " "));)
        r = allow(filter, name, NULL);
    for (size_t i = 0; r == 0 && i < ARRAY_SIZE(conditional_calls); i++)
        r = allow(filter, conditional_calls[i].call, &conditional_calls[i].condition);
    if (r == 0) /* for abort() */
        r = allow(filter, "tgkill", &(struct scmp_arg_cmp)ARGUMENT(0, (scmp_datum_t)getpid()));
    if (r == 0)
        r = seccomp_load(filter);
    seccomp_release(filter);
    return r;
}

static int drop_privilege(uid_t user, gid_t group)
{
    /* These two take CAP_SETPCAP. Without it, no_new_privs alone keeps the process from regaining any. */
    for (cap_value_t capability = 0; capability < cap_max_bits(); capability++)
        (void)cap_drop_bound(capability);
    (void)prctl(PR_SET_SECUREBITS, SECBIT_NOROOT | SECBIT_NOROOT_LOCKED);

    if (geteuid() == 0 && user != 0 &&
        (setgroups(0, NULL) < 0 || setresgid(group, group, group) < 0 || setresuid(user, user, user) < 0))
        return negative_errno();

    cap_t none = cap_init();
    int r = cap_set_proc(none) < 0 ? negative_errno() : 0;
    cap_free(none);
    return r;
}

int sandbox_enter(uid_t user, gid_t group, struct error *error)
{
    pid_t parent = getppid();
    int r = drop_privilege(user, group);

    /* Its memory has other users' stacks in it, so nobody may attach to it or dump it. The signal is set
     * last, because a change of user clears it. */
    if (r == 0 && (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
                   prctl(PR_SET_DUMPABLE, CHECKS_FOR_LEAKS) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0))
        r = negative_errno();
    if (r == 0 && getppid() != parent)
        r = -ESRCH;
    if (r < 0)
        return error_set(error, -EPERM, "cannot give up privilege: %s", strerror(-r));

    r = filter_system_calls();
    if (r < 0)
        return error_set(error, -EPERM, "cannot install the seccomp filter: %s", strerror(-r));
    return 0;
}
