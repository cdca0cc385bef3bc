/* Gives queries their threads: a few at a time, the rest in order of arrival. A query that waits for its
 * reader gives up its turn, so stalled clients hold up nobody. Only the loop thread calls these. */
#pragma once

#include "http/server.h"
#include "serve/route.h"

struct job {
    struct query query;
    struct incoming_request request;
    int64_t arrival; /* monotonic */
    bool asks_fleet; /* a copy, since the job's thread may replace the selection */

    struct http_server *http;
    pthread_t thread;
    bool started;
    atomic_bool finished;
};

struct scheduler {
    VECTOR(struct job *) jobs;
    size_t most_working;      /* and as many quick ones on top */
    struct http_server *http; /* woken when a job has finished */
};

struct job *job_create(const struct route *route, const struct service *service,
                       const struct incoming_request *request);
void job_destroy(struct job *job);
DEFINE_CLEANUP(struct job *, job_destroy)

/* How many jobs are not quick, whether they wait or work. */
size_t scheduler_count_slow(const struct scheduler *scheduler);

/* Takes over the job, and releases its reply in the end. */
void scheduler_add(struct scheduler *scheduler, struct job *job);

/* Collects jobs that are over, and starts others. Call it in each step of the HTTP server. */
void scheduler_step(struct scheduler *scheduler);

/* Cancels every job, and waits for their threads. */
void scheduler_stop(struct scheduler *scheduler);
