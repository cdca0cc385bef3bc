#include "query/wait_kind.h"

#include <fnmatch.h>

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The first rule that any frame of a stack matches decides. docs/sampling.md sums them up.
 *
 * To the kernel, a mutex, a condition variable and joining a thread are all a futex. So the rules for the
 * program's own frames apply to those waits alone. A runtime builds its locks and sleeps from condition
 * variables, and its condition variables from locks, so the outer layers come first. */
static const struct rule {
    const char *kind;
    bool in_kernel;
    const char *const *globs;
} rules[] = {
    {"lock", true,
     NAMES("rwsem_down_*", "*mutex_lock*", "down_read*", "down_write*", "percpu_rwsem_wait", "*locks_lock_*",
           "fcntl_setlk*", "*sys_flock", "*semtimedop")},
    {"disk", true,
     NAMES("io_schedule*", "folio_wait_*", "wait_on_page_*", "__folio_lock*", "__lock_page*",
           "__wait_on_buffer", "*_fsync*", "*sys_fdatasync", "*sys_sync*", "balance_dirty_pages*", "jbd2_*",
           "xlog_*", "submit_bio*", "blk_*", "*iomap_dio_*", "*_direct_IO", "filemap_*", "do_swap_page",
           "*sys_io_getevents", "nfs*", "fuse_*")},
    {"network", true,
     NAMES("sk_wait_data", "sk_stream_wait_*", "sock_*", "inet_*", "inet6_*", "tcp_*", "udp_*", "unix_*",
           "*skb_wait_for_more_packets", "*sys_accept*", "*sys_connect", "*sys_recv*", "*sys_send*")},
    {"poll", true,
     NAMES("ep_poll", "*epoll_*wait*", "do_sys_poll", "*sys_poll", "*sys_ppoll", "do_select",
           "core_sys_select", "io_cqring_wait*", "*sys_io_uring_enter")},
    {"sleep", true, NAMES("*nanosleep*", "*sys_pause", "*sigsuspend", "*sigtimedwait")},
    {"child", true, NAMES("do_wait", "kernel_wait*", "*sys_wait*", "wait_for_vfork_done", "kernel_clone")},

    {"lock", false,
     NAMES("take_gil", "PyEval_RestoreThread", "do_mutex_lock", "rb_mutex_lock", "ObjectMonitor::[eE]nter*",
           "java.util.concurrent.locks.*Lock.lock*", "*pthread_mutex_cond_lock*")},
    {"child", false,
     NAMES("*pthread_*join*", "Thread.join", "Thread#join", "thread_join*", "java.lang.Thread.join")},
    {"sleep", false, NAMES("rb_f_sleep", "Kernel#sleep", "JVM_Sleep*", "java.lang.Thread.sleep*")},
    {"poll", false,
     NAMES("*pthread_cond_*wait*", "Condition.wait", "_queue_SimpleQueue_get*", "runtime.notesleep",
           "runtime.notetsleep*", "std::*::Condvar::wait*", "std::thread::park*")},
    {"lock", true, NAMES("*futex*")},
};

#define NO_RULE ARRAY_SIZE(rules)
#define FUTEX_RULE (NO_RULE - 1)

void wait_kinds_free(struct wait_kinds *kinds)
{
    vector_free(&kinds->rules);
}

static size_t find_rule(const struct function *function)
{
    for (size_t i = 0; i < NO_RULE; i++)
        for (const char *const *glob = rules[i].globs;
             *glob && rules[i].in_kernel == function->binary->kernel; glob++)
            if (fnmatch(*glob, function->name, 0) == 0)
                return i;
    return NO_RULE;
}

static size_t rule_of(struct wait_kinds *kinds, const struct function *function)
{
    uint8_t *known = vector_at(&kinds->rules, function->id);

    if (*known == 0)
        *known = (uint8_t)(find_rule(function) + 1);
    return *known - 1U;
}

const char *wait_kind_of(struct wait_kinds *kinds, struct cursor *cursor)
{
    const struct location *const *stack;
    size_t of_kernel = NO_RULE, of_program = NO_RULE;
    bool has_kernel_names = false;

    for (size_t depth = cursor_stack(cursor, &stack); depth-- > 0;) {
        size_t *best = stack[depth]->binary->kernel ? &of_kernel : &of_program;

        for (size_t i = 0; i < stack[depth]->line_count; i++) {
            const struct function *function = stack[depth]->lines[i].function;
            size_t rule = rule_of(kinds, function);

            *best = MIN(*best, rule);
            has_kernel_names |= function->binary->kernel && function->named;
        }
    }
    if (!has_kernel_names && !kinds->has_noted) {
        kinds->has_noted = true;
        cursor_note(cursor, "some waits count as other because their stacks have no names from the kernel; "
                            "`perfconvctl status` tells why");
    }

    size_t rule = of_kernel == FUTEX_RULE ? MIN(of_kernel, of_program) : of_kernel;
    return rule == NO_RULE ? "other" : rules[rule].kind;
}
