#include "serve/scheduler.h"

#include "base/clock.h"
#include "base/worker.h"

/* Jobs that wait for their readers keep their memory. Beyond this budget no job starts, and the one that
 * has waited longest is dropped. */
#define STALLED_MEMORY ((int64_t)(256 * MIB))
#define JOB_OVERHEAD ((int64_t)(8 * MIB)) /* SQLite's and zstd's, which a thread's balance does not see */
#define STALLED_AFTER (50 * MILLISECOND)
#define DROPPED_AFTER (2 * SECOND)

struct load {
    size_t working[2]; /* by whether they ask the fleet store, which may keep them waiting for minutes */
    int64_t stalled_memory;
    struct job *longest_stalled;
    int64_t longest_stall;
};

struct job *job_create(const struct route *route, const struct service *service,
                       const struct incoming_request *request)
{
    struct job *job = NEW(struct job);

    job->query.route = route;
    job->query.service = service;
    job->query.reply = request->reply;
    job->query.arrival = clock_wall();
    job->arrival = clock_monotonic();
    job->request = *request;
    return job;
}

void job_destroy(struct job *job)
{
    if (!job)
        return;
    if (job->started)
        pthread_join(job->thread, NULL);
    query_free(&job->query);
    free(job);
}

static void *run_job(void *argument)
{
    struct job *job = argument;

    incoming_request_take_body(&job->request, &job->query.body);
    query_run(&job->query);
    job->finished = true;
    http_server_wake(job->http);
    return NULL;
}

static void start_job(struct job *job)
{
    struct query *query = &job->query;

    if (!query->route->takes_store_as_is)
        query->service->flush(query->service->context, selection_names_waits(&query->selection) ||
                                                           selection_names_waits(&query->base_selection));
    if (query->route->prepare)
        query->snapshot = query->route->prepare(query->service);
    job->started = thread_start(&job->thread, "query", run_job, job) == 0;
    if (!job->started) {
        reply_fail(query->reply, 503, "perfconvd cannot start another thread; try again later");
        job->finished = true;
    }
}

static void end_job(struct job *job)
{
    struct reply *reply = job->query.reply;

    job_destroy(job);
    reply->released = true;
}

static void collect_jobs(struct scheduler *scheduler)
{
    size_t kept = 0;

    for (size_t i = 0; i < scheduler->jobs.count; i++) {
        struct job *job = scheduler->jobs.items[i];

        if (job->finished || (!job->started && job->query.reply->cancelled))
            end_job(job);
        else
            scheduler->jobs.items[kept++] = job;
    }
    scheduler->jobs.count = kept;
}

static struct load measure_load(const struct scheduler *scheduler)
{
    int64_t now = clock_monotonic();
    struct load load = {0};

    VECTOR_FOREACH(job, &scheduler->jobs) {
        const struct reply *reply = (*job)->query.reply;
        int64_t since = reply->waiting_since;

        if (since == 0 || now - since < STALLED_AFTER || reply->cancelled) {
            load.working[(*job)->asks_fleet] += (*job)->started;
            continue;
        }
        load.stalled_memory += reply->waiting_memory + JOB_OVERHEAD;
        if (now - since > load.longest_stall) {
            load.longest_stall = now - since;
            load.longest_stalled = *job;
        }
    }
    return load;
}

size_t scheduler_count_slow(const struct scheduler *scheduler)
{
    size_t count = 0;

    VECTOR_FOREACH(job, &scheduler->jobs)
        count += !(*job)->query.route->quick;
    return count;
}

void scheduler_add(struct scheduler *scheduler, struct job *job)
{
    job->http = scheduler->http;
    job->asks_fleet = job->query.selection.fleet || job->query.base_selection.fleet;
    vector_push(&scheduler->jobs, job);
}

void scheduler_step(struct scheduler *scheduler)
{
    collect_jobs(scheduler);

    struct load load = measure_load(scheduler);
    VECTOR_FOREACH(job, &scheduler->jobs) {
        bool quick = (*job)->query.route->quick;
        size_t *working = &load.working[(*job)->asks_fleet];

        if ((*job)->started || *working >= (quick ? 2 : 1) * scheduler->most_working ||
            clock_monotonic() < (*job)->arrival + (*job)->query.delay)
            continue;
        if (quick || load.stalled_memory < STALLED_MEMORY) {
            start_job(*job);
            ++*working;
        } else if (load.longest_stall >= DROPPED_AFTER) {
            load.longest_stalled->query.reply->cancelled = true;
        }
    }
}

void scheduler_stop(struct scheduler *scheduler)
{
    VECTOR_FOREACH(job, &scheduler->jobs) {
        (*job)->query.reply->cancelled = true;
        if (!(*job)->started && !(*job)->finished)
            reply_fail((*job)->query.reply, 503, "perfconvd is stopping");
    }
    VECTOR_FOREACH(job, &scheduler->jobs)
        end_job(*job);
    vector_free(&scheduler->jobs);
}
