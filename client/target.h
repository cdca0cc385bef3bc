/* What `record` samples: a command that it starts, or a process that is running.
 *
 *     target_fork; start sampling; target_run; target_free
 *     target_attach; start sampling; target_watch; target_free
 *
 * From the first call on, the signals that would end the client are held, so that it always keeps the run
 * and tidies up. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/vector.h"

struct target {
    pid_t pid;
    char *title;
    char *cgroup; /* a command's own, or NULL */
    int gate;     /* a command waits for a byte here, and answers if its exec fails */
    bool is_child;
};

#define TARGET_EMPTY ((struct target){.gate = -1})

/* These two return 0, or say why the command cannot run and return 126 or 127, as a shell does. */

/* Forks a child that waits just before exec, with these NAME=VALUE added to its environment. */
int target_fork(struct target *target, char *const *argv, const string_vector *environment,
                struct error *error);

/* Lets the command run to its end, and passes signals on to it. *status is its exit status, or 128 and the
 * signal that ended it. */
int target_run(struct target *target, const char *name, int *status);

int target_attach(struct target *target, pid_t pid, struct error *error);

/* Returns when the process or the daemon has ended, the duration has passed, or a signal asks to stop. */
void target_watch(const struct target *target, pid_t daemon, int64_t duration);

/* A command that is still waiting never runs. */
void target_free(struct target *target);
