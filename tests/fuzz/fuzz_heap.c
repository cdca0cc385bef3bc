/* What a program can write to its heap ring: messages, each with its size in its header. They are parsed,
 * and then tracked as the resolver has them tracked, except that no mapped file is opened. */
#include <assert.h>
#include <unistd.h>

#include "heap/heap_record.h"
#include "heap/heap_tracker.h"
#include "tests/fuzz/harness.h"

struct world {
    struct binary *unknown;
    frame_vector frames;
    int64_t live; /* blocks that the sink has been told of, and not of their end */
    bool carrying;
};

static void map(void *context, struct process *process, const struct record *record)
{
    (void)context, (void)process;
    fuzz_touch(record->mmap.path);
}

static const frame_vector *find_frames(void *context, struct process *process, const struct record *record,
                                       enum problem *cut)
{
    struct world *world = context;
    const struct call_chain *chain = &record->sample.user;

    (void)process;
    *cut = PROBLEM_NONE;
    world->frames.count = 0;
    for (size_t i = 0; i < MAX(chain->depth, 1); i++)
        vector_push(&world->frames,
                    (struct frame){world->unknown, .address = chain->depth > 0 ? chain->addresses[i] : 0});
    return &world->frames;
}

static void take_trace(void *context, const struct trace *trace)
{
    struct world *world = context;

    assert(trace->depth > 0 && trace->frames[trace->depth - 1].binary == world->unknown);
    fuzz_touch(trace->process->name);
    fuzz_touch(trace->process->command_line);
    fuzz_touch(trace->thread->name);
    if (trace->action == SAMPLE_FREED || trace->action == SAMPLE_ABANDONED)
        world->live--;
    else if (trace->action != SAMPLE_WATCHED && !world->carrying)
        world->live++;
    assert(world->live >= 0);
}

static void take_problem(void *context, enum problem problem, const char *subject, uint64_t count)
{
    (void)context, (void)problem, (void)subject, (void)count;
}

static void apply_messages(struct reader input, struct heap_tracker *tracker, const struct record *record,
                           struct heap_record *heap)
{
    static struct heap_parser parser;

    parser.pid = record->pid;
    parser.interval = 0;
    while (reader_left(&input) > 0) {
        struct reader ahead = input;
        size_t size = reader_u64(&ahead) >> 32;

        if (size == 0 || size > reader_left(&input))
            return;

        /* A block of its own, so that a read past its end is seen. */
        AUTO_FREE void *message = xmemdup(reader_bytes(&input, size), size);
        if (heap_record_parse(&parser, message, size, heap) < 0)
            return;
        heap_tracker_apply(tracker, record);
    }
}

void fuzz_one(struct reader input)
{
    CLEANUP(process_table_free) struct process_table processes = {0};
    struct world world = {.unknown = binary_create("[unknown]", ADDRESS_NONE, PROBLEM_NONE)};
    struct heap_record heap = {.sender = 1, .uid = 1000};
    const struct record record = {RECORD_HEAP, 1, (uint32_t)getpid(), (uint32_t)getpid(), .heap = &heap};
    struct heap_tracker *tracker = heap_tracker_create(
        &(struct heap_services){&world, map, find_frames, &processes, world.unknown},
        &(struct trace_sink){.context = &world, .trace = take_trace, .problem = take_problem});

    apply_messages(input, tracker, &record, &heap);
    world.carrying = true;
    heap_tracker_carry(tracker, 2);
    heap.type = HEAP_RECORD_END;
    heap_tracker_apply(tracker, &record);
    assert(world.live == 0);
    heap_tracker_destroy(tracker);
    vector_free(&world.frames);
    binary_release(world.unknown);
}
