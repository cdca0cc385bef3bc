/* What the resolver makes of records, for the store. Everything lasts only until it is delivered, but a
 * binary can be held. */
#pragma once

#include "base/arena.h"
#include "collect/event.h"
#include "resolve/binary.h"

/* Deeper stacks keep their innermost frames, and are marked as cut. */
#define TRACE_MAX_DEPTH 4096

/* The name of code that only the resolver can know, because it depends on the time or came with the sample.
 */
struct code_label {
    const char *name; /* NULL if there is none */
    uint32_t hash;    /* tells the labels of one address apart; never 0 */
    uint32_t line;
    const char *file;                      /* or NULL */
    const struct code_label *inlined_into; /* or NULL; only its name, file and line count */
    uint64_t start, size;
    enum problem problem; /* why there is no name */
    bool provisional;     /* it may be replaced, and no other provisional label has its hash */
};

/* Borrows name. */
struct code_label code_label_of(const char *name, uint64_t start, uint64_t size);

/* See struct location for what the address is. */
struct frame {
    struct binary *binary;
    uint64_t address;
    const struct code_label *label; /* NULL if the name is to be looked up */
};

typedef VECTOR(struct frame) frame_vector;

/* A frame to keep: its binary is held, for the caller to release, and its label copied to the arena. */
struct frame frame_hold(const struct frame *frame, struct arena *labels);

/* A new serial means that something here has changed. Text may be NULL. */
struct process_facts {
    uint64_t serial;
    uint32_t pid, parent_pid;
    int64_t start_time;
    uint32_t exec_count;
    char *name, *executable, *command_line;
    char *cgroup, *unit, *container;
    char *host; /* NULL for the store's own */
};

struct thread_facts {
    uint64_t serial;
    uint32_t tid;
    char *name;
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

struct trace_sink {
    void *context;
    void (*trace)(void *context, const struct trace *trace);

    /* subject is a binary's path, or "". */
    void (*problem)(void *context, enum problem problem, const char *subject, uint64_t count);

    /* Wall time is monotonic time plus this, from now on. */
    void (*clock)(void *context, int64_t wall_offset);

    /* Replaces the provisional label of the same hash, in the traces so far. */
    void (*relabel)(void *context, const struct frame *frame);
};
