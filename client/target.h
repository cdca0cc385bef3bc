/* What `record` samples: a command that it starts, or processes or a cgroup that are running.
 *
 *     target_fork; start sampling; target_run; target_free
 *     target_attach or target_attach_cgroup; start sampling; target_watch; target_free
 *
 * From the first call on, the signals that would end the client are held, so that it always keeps the run
 * and tidies up. */
#pragma once

#include <sys/types.h>

#include "base/params.h"

struct target {
    char *title;
    param_list scope; /* the options that have a daemon sample it */
    u32_vector pids;  /* of running processes */
    pid_t pid;        /* of a command */
    char *cgroup;     /* a command's own, or NULL */
    int gate;         /* a command waits for a byte here, and answers if its exec fails */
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

int target_attach(struct target *target, const u32_vector *pids, struct error *error);
void target_attach_cgroup(struct target *target, const char *folder);

/* Returns when all the processes have ended, or the daemon has, the duration has passed, or a signal asks to
 * stop. An empty cgroup has not ended, since its service may be restarting. */
void target_watch(const struct target *target, pid_t daemon, int64_t duration);

/* A command that is still waiting never runs. */
void target_free(struct target *target);
