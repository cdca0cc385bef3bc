#include "base/worker.h"

#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"

struct job {
    struct job *next;
    void (*run)(void *argument);
    void *argument;
};

struct worker {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t has_work, progressed;
    struct job *first, **last;
    uint64_t submitted, finished;
    bool stopping;
};

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *argument), void *argument)
{
    static const int faults[] = {SIGBUS, SIGSEGV, SIGFPE, SIGILL, SIGSYS};
    sigset_t blocked, saved;

    sigfillset(&blocked);
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &saved);
    int r = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (r == 0)
        pthread_setname_np(*thread, name);
    return -r;
}

static void *run_jobs(void *argument)
{
    struct worker *worker = argument;

    pthread_mutex_lock(&worker->lock);
    while (worker->first || !worker->stopping) {
        struct job *job = worker->first;

        if (!job) {
            pthread_cond_wait(&worker->has_work, &worker->lock);
            continue;
        }
        worker->first = job->next;
        if (!worker->first)
            worker->last = &worker->first;
        pthread_mutex_unlock(&worker->lock);

        job->run(job->argument);
        free(job);

        pthread_mutex_lock(&worker->lock);
        worker->finished++;
        pthread_cond_broadcast(&worker->progressed);
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

struct worker *worker_create(const char *name)
{
    struct worker *worker = NEW(struct worker);

    pthread_mutex_init(&worker->lock, NULL);
    pthread_cond_init(&worker->has_work, NULL);
    pthread_cond_init(&worker->progressed, NULL);
    worker->last = &worker->first;

    int r = thread_start(&worker->thread, name, run_jobs, worker);
    if (r < 0) {
        log_error("cannot start the %s thread: %s", name, strerror(-r));
        abort();
    }
    return worker;
}

void worker_destroy(struct worker *worker)
{
    if (!worker)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_cond_signal(&worker->has_work);
    pthread_mutex_unlock(&worker->lock);
    pthread_join(worker->thread, NULL);
    free(worker);
}

void worker_submit(struct worker *worker, void (*run)(void *argument), void *argument)
{
    struct job *job = NEW(struct job);

    *job = (struct job){.run = run, .argument = argument};
    pthread_mutex_lock(&worker->lock);
    *worker->last = job;
    worker->last = &job->next;
    worker->submitted++;
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->has_work);
}

bool worker_is_current(const struct worker *worker)
{
    return pthread_equal(worker->thread, pthread_self());
}

size_t worker_backlog(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    size_t backlog = worker->submitted - worker->finished;
    pthread_mutex_unlock(&worker->lock);
    return backlog;
}

bool worker_wait(struct worker *worker, int64_t timeout)
{
    int64_t end = clock_monotonic() + MIN(timeout, INT64_MAX / 2);
    struct timespec deadline = {end / SECOND, end % SECOND};
    bool in_time = true;

    pthread_mutex_lock(&worker->lock);
    for (uint64_t target = worker->submitted; in_time && worker->finished < target;)
        in_time = pthread_cond_clockwait(&worker->progressed, &worker->lock, CLOCK_MONOTONIC, &deadline) == 0;
    pthread_mutex_unlock(&worker->lock);
    return in_time;
}
