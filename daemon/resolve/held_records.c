#include "resolve/held_records.h"

#include "base/arena.h"
#include "base/vector.h"
#include "runtime/target_memory.h"

/* Beyond this, a process's records go on as they are. */
#define MAX_HELD_SIZE (32 * MIB)

struct held_record {
    struct record record;
    struct arena contents;
    int64_t deadline;
    bool is_ready, follows_mapping;
};

struct queue {
    uint32_t pid;
    VECTOR(struct held_record) records;
};

struct held_records {
    struct held_services services;
    VECTOR(struct queue) queues; /* none is empty */
    size_t size;
    bool is_delivering;
};

struct held_records *held_records_create(const struct held_services *services)
{
    return xmemdup(&(struct held_records){.services = *services}, sizeof(struct held_records));
}

void held_records_destroy(struct held_records *held)
{
    if (!held)
        return;
    VECTOR_FOREACH(queue, &held->queues) {
        VECTOR_FOREACH(record, &queue->records)
            arena_free(&record->contents);
        vector_free(&queue->records);
    }
    vector_free(&held->queues);
    free(held);
}

static const void *keep(struct arena *arena, const void *data, size_t size)
{
    return size > 0 ? arena_copy(arena, data, size) : NULL;
}

static void keep_sample(struct arena *arena, struct sample_record *sample)
{
    sample->kernel.addresses = keep(arena, sample->kernel.addresses, sample->kernel.depth * sizeof(uint64_t));
    sample->user.addresses = keep(arena, sample->user.addresses, sample->user.depth * sizeof(uint64_t));
    sample->sections.data = keep(arena, sample->sections.data, sample->sections.size);
    if (!sample->copy)
        return;

    struct stack_copy *copy = ARENA_NEW(arena, struct stack_copy);
    *copy = *sample->copy;
    copy->stack.bytes = keep(arena, copy->stack.bytes, copy->stack.size);
    copy->other.bytes = keep(arena, copy->other.bytes, copy->other.size);
    copy->code.bytes = keep(arena, copy->code.bytes, copy->code.size);
    sample->copy = copy;
}

static void hold(struct held_records *held, struct queue *queue, const struct record *record, bool is_ready)
{
    struct held_record kept = {*record, .deadline = clock_monotonic() + TARGET_PATIENCE, is_ready};

    if (queue->records.count > 0) {
        const struct held_record *last = &queue->records.items[queue->records.count - 1];

        kept.follows_mapping = last->follows_mapping || last->record.type == RECORD_MMAP;
    }
    if (record->type == RECORD_MMAP)
        kept.record.mmap.path = keep(&kept.contents, record->mmap.path, strlen(record->mmap.path) + 1);
    else if (record->type == RECORD_COMM)
        kept.record.comm.name = keep(&kept.contents, record->comm.name, strlen(record->comm.name) + 1);
    else
        keep_sample(&kept.contents, &kept.record.sample);
    held->size += sizeof(kept) + kept.contents.size;
    vector_push(&queue->records, kept);
}

static bool is_ready(const struct held_records *held, const struct record *record)
{
    return (record->type != RECORD_SAMPLE && record->type != RECORD_BLOCKED) ||
           held->services.is_ready(held->services.context, record);
}

/* Delivers from the front, what is ready or has its deadline by now. Returns whether the queue is gone. */
static bool release(struct held_records *held, struct queue *queue, int64_t now)
{
    size_t count = 0;

    held->is_delivering = true;
    VECTOR_FOREACH(record, &queue->records) {
        /* A sample that was ready may need more, once the mappings before it are known. */
        if (record->follows_mapping && record->is_ready && record->deadline > now)
            record->is_ready = is_ready(held, &record->record);
        if (!record->is_ready && record->deadline > now)
            break;
        held->services.deliver(held->services.context, &record->record);
        held->size -= sizeof(*record) + record->contents.size;
        arena_free(&record->contents);
        count++;
    }
    held->is_delivering = false;
    queue->records.count -= count;
    memmove(queue->records.items, queue->records.items + count,
            queue->records.count * sizeof(struct held_record));
    if (queue->records.count > 0)
        return false;
    vector_free(&queue->records);
    *queue = held->queues.items[--held->queues.count];
    return true;
}

static struct queue *find_queue(struct held_records *held, uint32_t pid)
{
    VECTOR_FOREACH(queue, &held->queues)
        if (queue->pid == pid)
            return queue;
    return NULL;
}

static bool can_queue(const struct record *record)
{
    return record_has_sample(record) || record->type == RECORD_MMAP ||
           (record->type == RECORD_COMM && !record->comm.exec);
}

/* Threads may come and go ahead of the samples, since a thread is remembered for a while after its exit. */
static bool replaces_program(const struct record *record)
{
    return record->type == RECORD_FOUND || (record->type == RECORD_COMM && record->comm.exec) ||
           (record->type == RECORD_FORK && record->tid == record->pid);
}

static bool try_to_hold(struct held_records *held, const struct record *record)
{
    struct queue *queue = find_queue(held, record->pid);
    bool is_full = held->size >= MAX_HELD_SIZE;

    if (queue && (is_full || replaces_program(record)))
        release(held, TAKE(queue), INT64_MAX);
    if (!can_queue(record))
        return false;

    bool ready = is_ready(held, record);
    if (!queue && (ready || is_full))
        return false;
    if (!queue) {
        queue = vector_at(&held->queues, held->queues.count);
        queue->pid = record->pid;
    }
    hold(held, queue, record, ready);
    return true;
}

bool held_records_add(struct held_records *held, const struct record *record)
{
    /* Resolving a sample may turn up records that the source missed, and that the sample needs. */
    if (!held->is_delivering && try_to_hold(held, record))
        return true;
    held->services.deliver(held->services.context, record);
    return false;
}

void held_records_resume(struct held_records *held)
{
    for (size_t i = 0; i < held->queues.count;) {
        struct queue *queue = &held->queues.items[i];

        VECTOR_FOREACH(record, &queue->records)
            record->is_ready = record->is_ready || is_ready(held, &record->record);
        i += !release(held, queue, clock_monotonic());
    }
}

int64_t held_records_since(const struct held_records *held)
{
    int64_t first = INT64_MAX;

    VECTOR_FOREACH(queue, &held->queues)
        first = MIN(first, queue->records.items[0].record.time);
    return first;
}

int64_t held_records_deadline(const struct held_records *held)
{
    int64_t first = INT64_MAX;

    VECTOR_FOREACH(queue, &held->queues)
        first = MIN(first, queue->records.items[0].deadline);
    return first;
}
