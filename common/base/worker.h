/* A thread that runs jobs one at a time, in the order they were given. It blocks all signals but faults. */
#pragma once

#include <pthread.h>

#include "base/macros.h"

struct worker;

/* name shows in ps, and has at most 15 characters. */
struct worker *worker_create(const char *name);

/* Runs the jobs that are left, then ends the thread. */
void worker_destroy(struct worker *worker);

/* Any thread may submit, the worker's own included. */
void worker_submit(struct worker *worker, void (*run)(void *argument), void *argument);

/* Whether the caller is one of its jobs: for asserting who touches what. */
bool worker_is_current(const struct worker *worker);

/* Jobs waiting or running. */
size_t worker_backlog(struct worker *worker);

/* Waits until every job submitted before the call has run. False if timeout nanoseconds pass first. */
bool worker_wait(struct worker *worker, int64_t timeout);

/* pthread_create(), with the signal mask of a worker. Returns 0 or a negative errno value. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *argument), void *argument);
