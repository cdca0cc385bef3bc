/* The thread of a source of facts about pods: how it is paused and stopped, and what it last failed at. */
#pragma once

#include <stdatomic.h>

#include "base/error.h"
#include "base/worker.h"

struct reader_thread {
    const char *subject; /* what it reads, for the log */
    struct worker *worker;
    int stop_fd;
    atomic_bool stopping;

    pthread_mutex_t lock;
    struct error trouble; /* "" if there is none */
};

/* Call stop even if this fails. */
int reader_thread_start(struct reader_thread *thread, const char *name, const char *subject,
                        struct error *error);
void reader_thread_stop(struct reader_thread *thread);

/* Waits until the descriptor, unless negative, is readable, or the time has passed. False once the thread
 * is to stop. */
bool reader_thread_pause(struct reader_thread *thread, int fd, int64_t time);

/* Takes a failure, or NULL when all is well. Logs each change between the two. */
void reader_thread_report(struct reader_thread *thread, const struct error *trouble);

/* From any thread. */
struct error reader_thread_trouble(struct reader_thread *thread);
