#include "import/perf_data/perf_events.h"

#define LOST_BY_FILTER (1 << 15)

struct perf_events {
    const struct perf_header *header;
    struct perf_record parsed;
    int64_t now;
    bool idle_is_named;
    struct key_table counters; /* (id, thread) */
    u64_vector counter_values;
    u64_vector calls; /* a chain that is made of branches */
    uint64_t lost, lost_in_all;
};

struct perf_events *perf_events_create(const struct perf_header *header)
{
    struct perf_events *events = NEW(struct perf_events);

    events->header = header;
    events->counters = KEY_TABLE(2);
    return events;
}

void perf_events_destroy(struct perf_events *events)
{
    if (!events)
        return;
    key_table_free(&events->counters);
    vector_free(&events->counter_values);
    vector_free(&events->calls);
    free(events);
}

/* NULL if it is not known. */
static const struct arch *arch_of(const struct perf_events *events, const struct perf_event_attr *attributes)
{
    const char *name = events->header->recording->architecture;

    return *name ? arch_of_name(name) : arch_of_perf_registers(attributes->sample_regs_user);
}

/* With --call-graph lbr, the branches are the calls that have not returned. */
static void chain_branches(struct perf_events *events)
{
    struct sample_record *sample = &events->parsed.record.sample;
    struct reader branches = events->parsed.branches;
    struct perf_branch_entry branch;

    events->calls.count = 0;
    while (reader_left(&branches) > 0) {
        reader_copy(&branches, &branch, sizeof(branch));
        if (events->calls.count == 0)
            vector_push(&events->calls, sample->user.depth > 0 ? sample->user.addresses[0] : branch.to);
        vector_push(&events->calls, branch.from + 1); /* as if it were a return address */
    }
    if (events->calls.count > 0)
        sample->user = (struct call_chain){events->calls.items, events->calls.count};
    sample->has_chain = sample->from_branches = true;
    sample->user_cut = false;
    sample->at_depth_limit = events->calls.count == 1 + 16 || events->calls.count == 1 + 32;
}

static void settle_stack(struct perf_events *events, const struct perf_event_attr *attributes, unsigned mode)
{
    struct perf_record *parsed = &events->parsed;
    struct sample_record *sample = &parsed->record.sample;
    const struct call_chain *innermost = mode == PERF_RECORD_MISC_KERNEL ? &sample->kernel : &sample->user;

    sample->has_chain = attributes->sample_type & PERF_SAMPLE_CALLCHAIN;
    sample->at_depth_limit = sample->kernel.depth + sample->user.depth ==
                             (size_t)(attributes->sample_max_stack ?: PERF_DEPTH_LIMIT);

    if (mode > PERF_RECORD_MISC_USER) { /* addresses of a guest or a hypervisor */
        sample->kernel = sample->user = (struct call_chain){0};
        sample->copy = NULL;
        return;
    }
    if (attributes->sample_type & PERF_SAMPLE_STACK_USER && !arch_of(events, attributes))
        sample->user = (struct call_chain){&parsed->instruction, mode != PERF_RECORD_MISC_KERNEL};
    if (!sample->copy && sample->has_chain && attributes->exclude_callchain_user && sample->user.depth > 0)
        sample->user_cut = true;

    /* A precise event's chain starts where the interrupt came, a little after the sampled instruction. */
    if (attributes->sample_type & PERF_SAMPLE_IP && innermost->depth > 0 &&
        innermost->addresses == parsed->chain)
        parsed->chain[0] = parsed->instruction;
    if (attributes->sample_type & PERF_SAMPLE_BRANCH_STACK &&
        attributes->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK && !sample->copy)
        chain_branches(events);
}

static void deliver_sample(struct perf_events *events, const struct recorded_event *event)
{
    events->parsed.record.sample.event = &event->type;
    events->header->recording->samples++;
    record_deliver(events->header->sink, &events->parsed.record);
}

/* A sample that reads counters stands for each that has moved, and weighs as much as that has. */
static void deliver_counters(struct perf_events *events, const struct perf_event_attr *attributes)
{
    const uint64_t format = attributes->read_format;
    const size_t times_size =
        sizeof(uint64_t) * (size_t)__builtin_popcountll(
                               format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    struct record *record = &events->parsed.record;
    struct reader values = events->parsed.counters;

    if (format & PERF_FORMAT_GROUP)
        reader_bytes(&values, sizeof(uint64_t) + times_size);
    while (reader_left(&values) > 0) {
        uint64_t value = reader_u64(&values);

        reader_bytes(&values, format & PERF_FORMAT_GROUP ? 0 : times_size);
        uint64_t key[] = {reader_u64(&values), attributes->inherit ? record->tid : 0};
        reader_bytes(&values, format & PERF_FORMAT_LOST ? sizeof(uint64_t) : 0);

        const struct recorded_event *event = hash_map_pointer(&events->header->events_by_id, key[0]);
        if (!event)
            continue;
        uint64_t *last = vector_at(&events->counter_values, key_table_intern(&events->counters, key, NULL));
        record->sample.weight = value >= *last ? value - *last : value;
        *last = value;
        if (record->sample.weight > 0)
            deliver_sample(events, event);
    }
}

static void handle_sample(struct perf_events *events, const struct recorded_event *event, unsigned mode)
{
    const struct perf_event_attr *attributes = &event->attributes;
    struct record *record = &events->parsed.record;

    if (!events->header->recording->has_times)
        record->time = ++events->now;
    if (record->pid == 0 && attributes->sample_type & PERF_SAMPLE_TID && !events->idle_is_named) {
        events->idle_is_named = true;
        record_deliver(events->header->sink, &(struct record){RECORD_COMM, .comm.name = "swapper"});
    }
    settle_stack(events, attributes, mode);
    if (attributes->sample_type & PERF_SAMPLE_READ && attributes->read_format & PERF_FORMAT_ID)
        deliver_counters(events, attributes);
    else
        deliver_sample(events, event);
}

/* At its end perf writes, without a time, the totals of the losses that the kernel reported one by one. */
static bool is_new_loss(struct perf_events *events, const struct perf_event_attr *attributes,
                        const struct perf_event_header *head, int64_t time)
{
    uint64_t count = events->parsed.record.lost.count;

    if (head->type == PERF_RECORD_LOST)
        events->lost += count;
    if (head->type != PERF_RECORD_LOST_SAMPLES)
        return true;
    if (head->misc & LOST_BY_FILTER)
        return false;
    if (time > 0 || !(attributes->read_format & PERF_FORMAT_LOST))
        return true;
    events->lost_in_all += count;
    return false;
}

int perf_events_parse(struct perf_events *events, const struct recorded_event *event, struct reader bytes,
                      struct perf_record **ret)
{
    *ret = &events->parsed;
    return perf_record_parse(arch_of(events, &event->attributes), &event->attributes, bytes, *ret);
}

bool perf_events_deliver(struct perf_events *events, const struct recorded_event *event, int64_t time,
                         struct reader bytes)
{
    struct record *record = &events->parsed.record;
    struct perf_event_header head;

    reader_copy(&bytes, &head, sizeof(head));
    unsigned mode = head.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    record->time = events->now = time ?: events->now;

    if (record->type == RECORD_SAMPLE) {
        if (record->sample.weight > INT64_MAX)
            return false;
        handle_sample(events, event, mode);
        return true;
    }
    if (record->type == RECORD_MMAP) {
        if (mode > PERF_RECORD_MISC_USER)
            return true;
        record->mmap.kernel = mode == PERF_RECORD_MISC_KERNEL;
    } else if (record->type == RECORD_FORK && head.misc & PERF_RECORD_MISC_FORK_EXEC &&
               record->pid == record->tid) {
        /* perf found it in /proc, so it shares nothing with its parent. */
        *record = (struct record){RECORD_FOUND, record->time, record->pid, record->tid,
                                  .found.parent_pid = record->fork.parent_pid};
    } else if (record->type == RECORD_LOST) {
        if (record->lost.count > UINT32_MAX)
            return false;
        if (!is_new_loss(events, &event->attributes, &head, time))
            return true;
    }
    record_deliver(events->header->sink, record);
    return true;
}

void perf_events_finish(struct perf_events *events)
{
    if (events->lost_in_all > events->lost)
        record_deliver(events->header->sink,
                       &(struct record){RECORD_LOST, events->now,
                                        .lost = {LOSS_SAMPLES, events->lost_in_all - events->lost}});
}
