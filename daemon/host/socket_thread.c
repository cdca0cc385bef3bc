#include "host/socket_thread.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/worker.h"

struct socket_job {
    void (*serve)(int socket, int file);
    int socket, file;
};

/* The socket goes first, since closing a remote file may never return. */
static void job_destroy(struct socket_job *job)
{
    closep(&job->socket);
    closep(&job->file);
    free(job);
}

static void *run(void *argument)
{
    struct socket_job *job = argument;

    job->serve(job->socket, job->file);
    job_destroy(job);
    return NULL;
}

int socket_thread_start(const char *name, void (*serve)(int socket, int file), int socket, int file)
{
    struct socket_job *job = NEW(struct socket_job);
    pthread_t thread;

    *job = (struct socket_job){serve, socket, file};
    if (thread_start(&thread, name, run, job) < 0) {
        job_destroy(job);
        return -EAGAIN;
    }
    pthread_detach(thread);
    return 0;
}
