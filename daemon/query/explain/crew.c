#include "query/explain/crew.h"

#include <sched.h>

#include "base/memory.h"
#include "base/worker.h"

#define SAMPLES_PER_THREAD 500000

struct member {
    void (*work)(void *context, size_t member);
    void *context;
    size_t number;
    pthread_t thread;
    bool has_thread;
};

size_t crew_size(uint64_t samples)
{
    cpu_set_t cpus;
    uint64_t most = sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? (uint64_t)CPU_COUNT(&cpus) : CREW_MOST;

    return (size_t)MAX(MIN(MIN(most, CREW_MOST), samples / SAMPLES_PER_THREAD), 1);
}

static void *run_member(void *argument)
{
    const struct member *member = argument;

    memory_pool_join();
    member->work(member->context, member->number);
    memory_pool_leave();
    return NULL;
}

void crew_run(size_t size, void (*work)(void *context, size_t member), void *context)
{
    struct member members[CREW_MOST];

    for (size_t i = 0; i < size; i++) {
        members[i] = (struct member){work, context, .number = i};
        members[i].has_thread =
            i > 0 && thread_start(&members[i].thread, "explain", run_member, &members[i]) == 0;
    }
    for (size_t i = 0; i < size; i++)
        if (members[i].has_thread)
            pthread_join(members[i].thread, NULL);
        else
            work(context, i);
}
