/* Gives queries their threads: a few at a time, the rest in order of arrival. A query that waits for its
 * reader gives up its turn, so stalled clients hold up nobody. Only the loop thread calls these. */
#pragma once

#include <event2/buffer.h>

#include "serve/route.h"

struct job {
    struct query query;
    struct evbuffer *body; /* becomes query.body, on the job's thread */
    void *owner;
    int64_t arrival; /* monotonic */

    struct event *wakeup;
    pthread_t thread;
    bool started;
    atomic_bool finished;
};

struct scheduler {
    VECTOR(struct job *) jobs;
    size_t most_working;          /* and as many quick ones on top */
    struct event *wakeup;         /* made active when a job has finished */
    void (*release)(void *owner); /* called once a job no longer uses its socket */
};

struct job *job_create(const struct route *route, const struct service *service, int fd, void *owner);
void job_destroy(struct job *job);
DEFINE_CLEANUP(struct job *, job_destroy)

/* How many jobs are not quick, whether they wait or work. */
size_t scheduler_count_slow(const struct scheduler *scheduler);

/* Takes over the job. */
void scheduler_add(struct scheduler *scheduler, struct job *job);

/* Collects finished jobs, cancels those whose client has gone, and starts others. Call it after adding, on
 * each wakeup, and several times a second while there are jobs. */
void scheduler_step(struct scheduler *scheduler);

/* Cancels every job, and waits for their threads. */
void scheduler_stop(struct scheduler *scheduler);
