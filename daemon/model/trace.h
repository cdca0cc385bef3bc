/* What the resolver makes of records, for the store. Everything lasts only until it is delivered, but a
 * binary can be held. */
#pragma once

#include "model/event.h"
#include "model/frame.h"
#include "model/label_set.h"

/* Deeper stacks keep their innermost frames, and are marked as cut. */
#define TRACE_MAX_DEPTH 4096

/* A new serial means that something here has changed. Text may be NULL. */
struct process_facts {
    uint64_t serial;
    uint32_t pid, parent_pid;
    int64_t start_time;
    uint32_t exec_count;
    char *name, *executable, *command_line;
    char *host; /* NULL for the store's own */
};

struct thread_facts {
    uint64_t serial;
    uint32_t tid;
    char *name;
    struct label_set *labels;
};

struct trace {
    int64_t time; /* monotonic */
    const struct event_type *event;
    const struct process_facts *process;
    const struct thread_facts *thread;
    uint32_t cpu;
    uint64_t count, weight;
    enum sample_action action;
    uint64_t block;
    const struct frame *frames; /* leaf first; at least one */
    size_t depth;
    uint64_t stack_serial; /* if not 0, the same only for the same frames and cut */
    enum problem cut;      /* why the outermost frame is not the thread's entry */
};

/* How many samples it stands for. The count of a heap trace is of allocations. */
static inline uint64_t trace_samples(const struct trace *trace)
{
    return trace->event->kind == EVENT_HEAP ? trace->action == SAMPLE_TAKEN : trace->count;
}

struct trace_sink {
    void *context;
    void (*trace)(void *context, const struct trace *trace);

    /* subject is a binary's path, or "". */
    void (*problem)(void *context, enum problem problem, const char *subject, uint64_t count);

    /* Wall time is monotonic time plus this, from now on. */
    void (*clock)(void *context, int64_t wall_offset);

    /* Replaces the provisional label of the same hash, in the traces so far. */
    void (*relabel)(void *context, const struct frame *frame);

    /* Gives the traces so far the executable and command line that the process now has. False if it is too
     * late for that. */
    bool (*amend)(void *context, const struct process_facts *process);
};
