#include "kubernetes/reader_thread.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"

int reader_thread_start(struct reader_thread *thread, const char *name, const char *subject,
                        struct error *error)
{
    *thread = (struct reader_thread){.subject = subject, .stop_fd = eventfd(0, EFD_CLOEXEC)};
    if (thread->stop_fd < 0)
        return error_set(error, -EMFILE, "cannot start the %s thread: %m", name);
    pthread_mutex_init(&thread->lock, NULL);
    thread->worker = worker_create(name);
    return 0;
}

void reader_thread_stop(struct reader_thread *thread)
{
    if (!thread->worker)
        return;
    thread->stopping = true;
    (void)eventfd_write(thread->stop_fd, 1);
    worker_destroy(thread->worker);
    closep(&thread->stop_fd);
}

bool reader_thread_pause(struct reader_thread *thread, int fd, int64_t time)
{
    struct pollfd fds[] = {{.fd = thread->stop_fd, .events = POLLIN}, {.fd = fd, .events = POLLIN}};

    (void)poll(fds, ARRAY_SIZE(fds), (int)(time / MILLISECOND));
    return !thread->stopping;
}

void reader_thread_report(struct reader_thread *thread, const struct error *trouble)
{
    pthread_mutex_lock(&thread->lock);

    bool was_failing = *thread->trouble.message;
    thread->trouble = trouble ? *trouble : (struct error){""};
    pthread_mutex_unlock(&thread->lock);
    if (trouble && !was_failing)
        log_warning("cannot read %s: %s", thread->subject, trouble->message);
    else if (!trouble && was_failing)
        log_info("reading %s works again", thread->subject);
}

struct error reader_thread_trouble(struct reader_thread *thread)
{
    pthread_mutex_lock(&thread->lock);
    struct error trouble = thread->trouble;
    pthread_mutex_unlock(&thread->lock);
    return trouble;
}
