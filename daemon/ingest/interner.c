#include "ingest/interner.h"

#include "base/hash.h"
#include "base/hash_map.h"
#include "base/intern.h"
#include "base/trie.h"
#include "model/wait.h"

/* A thread's next stack mostly shares its outer frames with its last. Those need no lookups. */
#define REMEMBERED_STACKS 256

#define MOST_LOSSES (INT64_C(1) << 48)

struct remembered_frame {
    uint64_t identity; /* the binary's serial, and the label's hash */
    uint64_t address;
    uint32_t node;
};

typedef VECTOR(struct remembered_frame) remembered_stack; /* outermost first */

struct interner {
    struct segment_info info;
    struct segment rows;
    struct naming_requests requests;
    struct block_codec codec;
    struct block_writer location_rows, node_rows, sample_rows;
    size_t waiting_rows;

    /* Ids, by the resolver's serials, or for events by address. */
    struct hash_map events, processes, threads, binaries;
    struct hash_map label_sets;    /* by their hashes */
    struct hash_map stack_serials; /* their nodes */
    struct key_table binary_identities, locations;
    struct trie nodes;
    struct hash_map provisional; /* by a label's hash: its problem, shifted by 32, and its location */
    struct binary *truncated;
    remembered_stack stacks[REMEMBERED_STACKS];
};

void naming_requests_add(struct naming_requests *requests, uint32_t location, const struct frame *frame)
{
    vector_push(&requests->list, (struct naming_request){location, frame_hold(frame, &requests->labels),
                                                         .order = (uint32_t)requests->list.count});
}

void naming_requests_free(struct naming_requests *requests)
{
    VECTOR_FOREACH(request, &requests->list)
        binary_release(request->frame.binary);
    vector_free(&requests->list);
    arena_free(&requests->labels);
}

struct interner *interner_create(const struct segment_info *info)
{
    struct interner *interner = NEW(struct interner);

    interner->info = *info;
    interner->location_rows = BLOCK_WRITER(BLOCK_LOCATIONS);
    interner->node_rows = BLOCK_WRITER(BLOCK_NODES);
    interner->sample_rows = BLOCK_WRITER(BLOCK_SAMPLES);
    interner->binary_identities = KEY_TABLE(3);
    interner->locations = KEY_TABLE(2);
    interner->truncated = binary_create("[truncated]", ADDRESS_NONE, PROBLEM_NONE);
    return interner;
}

void interner_destroy(struct interner *interner)
{
    if (!interner)
        return;
    segment_free(&interner->rows);
    naming_requests_free(&interner->requests);
    block_codec_free(&interner->codec);
    rows_free(&interner->location_rows.rows);
    rows_free(&interner->node_rows.rows);
    rows_free(&interner->sample_rows.rows);
    hash_map_free(&interner->events);
    hash_map_free(&interner->processes);
    hash_map_free(&interner->threads);
    hash_map_free(&interner->binaries);
    hash_map_free(&interner->label_sets);
    hash_map_free(&interner->stack_serials);
    hash_map_free(&interner->provisional);
    key_table_free(&interner->binary_identities);
    key_table_free(&interner->locations);
    trie_free(&interner->nodes);
    binary_release(interner->truncated);
    for (size_t i = 0; i < REMEMBERED_STACKS; i++)
        vector_free(&interner->stacks[i]);
    free(interner);
}

/* Numbers the keys of a map from 1. Returns whether this one is new. */
static bool number_key(struct hash_map *ids, uint64_t key, int64_t *id)
{
    struct hash_entry *entry = hash_map_put(ids, key);
    bool added = entry->number == 0;

    if (added)
        entry->number = ids->count;
    *id = (int64_t)entry->number;
    return added;
}

static uint64_t intern_event(struct interner *interner, const struct event_type *event)
{
    struct segment *rows = &interner->rows;
    int64_t id;

    if (number_key(&interner->events, (uintptr_t)event, &id))
        vector_push(&rows->events,
                    (struct event_row){id, segment_text(rows, event->name), event->kind, event->unit});
    return (uint64_t)id;
}

static int64_t intern_process(struct interner *interner, const struct process_facts *process)
{
    struct segment *rows = &interner->rows;
    int64_t id;

    if (number_key(&interner->processes, process->serial, &id))
        vector_push(&rows->processes,
                    (struct process_row){
                        id, process->pid, process->parent_pid, process->start_time, process->exec_count,
                        segment_text(rows, process->name), segment_text(rows, process->executable),
                        segment_text(rows, process->command_line), segment_text(rows, process->host)});
    return id;
}

/* A row can change until it is taken. The waiting rows have consecutive ids. */
bool interner_amend(struct interner *interner, const struct process_facts *process)
{
    const struct hash_entry *entry = hash_map_find(&interner->processes, process->serial);
    struct segment *rows = &interner->rows;
    size_t taken = interner->processes.count - rows->processes.count;

    if (!entry || entry->number <= taken)
        return false;

    struct process_row *row = &rows->processes.items[entry->number - taken - 1];
    row->executable = segment_text(rows, process->executable);
    row->command_line = segment_text(rows, process->command_line);
    return true;
}

static int64_t intern_labels(struct interner *interner, const struct label_set *set)
{
    struct segment *rows = &interner->rows;
    int64_t id = 0;

    if (set && number_key(&interner->label_sets, set->hash, &id))
        VECTOR_FOREACH(label, &set->labels)
            vector_push(&rows->label_sets, (struct label_set_row){id, segment_text(rows, label->name),
                                                                  segment_text(rows, label->value)});
    return id;
}

static uint64_t intern_thread(struct interner *interner, const struct trace *trace)
{
    struct segment *rows = &interner->rows;
    int64_t id;

    if (number_key(&interner->threads, trace->thread->serial, &id))
        vector_push(&rows->threads,
                    (struct thread_row){id, intern_process(interner, trace->process), trace->thread->tid,
                                        segment_text(rows, trace->thread->name),
                                        intern_labels(interner, trace->thread->labels)});
    return (uint64_t)id;
}

static void add_binary(struct segment *rows, uint32_t id, const struct binary *binary)
{
    vector_push(&rows->binaries,
                (struct binary_row){id, segment_text(rows, binary->path),
                                    segment_text(rows, binary->build_id), (int64_t)binary->fingerprint,
                                    binary->address_kind, binary->kernel});
    if (binary->image)
        VECTOR_FOREACH(section, &binary->image->code_sections)
            vector_push(&rows->sections,
                        (struct section_row){id, segment_text(rows, section->name), (int64_t)section->address,
                                             (int64_t)section->size});
}

/* A file that is opened again is another struct binary, but the same row. */
static uint32_t intern_binary(struct interner *interner, const struct binary *binary)
{
    struct hash_entry *entry = hash_map_put(&interner->binaries, binary->serial);

    if (entry->number == 0) {
        uint64_t identity[] = {hash_text(binary->path, binary->address_kind),
                               hash_text(binary->build_id, binary->kernel), binary->fingerprint};
        bool added;

        entry->number = key_table_intern(&interner->binary_identities, identity, &added);
        if (added)
            add_binary(&interner->rows, (uint32_t)entry->number, binary);
    }
    return (uint32_t)entry->number;
}

static uint64_t label_hash(const struct frame *frame)
{
    return frame->label ? frame->label->hash : 0;
}

struct location_key {
    uint64_t words[2];
};

static struct location_key location_key(const struct frame *frame, uint64_t binary)
{
    return (struct location_key){{binary << 32 | label_hash(frame), frame->address}};
}

static uint32_t intern_location(struct interner *interner, const struct frame *frame, uint64_t binary)
{
    bool added;
    uint32_t id = key_table_intern(&interner->locations, location_key(frame, binary).words, &added);

    if (added) {
        block_writer_add(&interner->location_rows, (uint64_t[]){binary, frame->address}, &interner->codec,
                         &interner->rows.blocks);
        naming_requests_add(&interner->requests, id, frame);
        if (frame->label && frame->label->provisional)
            hash_map_put(&interner->provisional, frame->label->hash)->number =
                (uint64_t)frame->label->problem << 32 | id;
    }
    return id;
}

void interner_relabel(struct interner *interner, const struct frame *frame)
{
    struct hash_entry *entry = hash_map_find(&interner->provisional, frame->label->hash);

    if (!entry)
        return;
    uint32_t location = (uint32_t)entry->number;
    naming_requests_add(&interner->requests, location, frame);

    struct naming_request *request = &interner->requests.list.items[interner->requests.list.count - 1];
    request->replaces = true;
    request->counted = (enum problem)(entry->number >> 32);
    entry->number = (uint64_t)frame->label->problem << 32 | location;
}

static uint32_t intern_node(struct interner *interner, uint32_t parent, uint32_t location)
{
    uint32_t known = trie_count(&interner->nodes), id = trie_child(&interner->nodes, parent, location);

    if (id > known)
        block_writer_add(&interner->node_rows, (uint64_t[]){parent, location}, &interner->codec,
                         &interner->rows.blocks);
    return id;
}

static uint64_t frame_identity(const struct frame *frame)
{
    return (uint64_t)frame->binary->serial << 32 | label_hash(frame);
}

static bool is_remembered(const struct remembered_frame *remembered, const struct frame *frame)
{
    return remembered->address == frame->address && remembered->identity == frame_identity(frame);
}

/* level counts from the outermost. */
static const struct frame *frame_at(const struct trace *trace, size_t level, const struct frame *marker)
{
    return trace->cut && level == 0 ? marker : &trace->frames[trace->depth - level - (trace->cut ? 0 : 1)];
}

/* Only the frames in which it differs from the thread's last stack are looked up. The tables are beyond the
 * CPU's caches, so each step is taken for all of them before the next, and their misses overlap. */
static uint32_t intern_stack(struct interner *interner, const struct trace *trace, remembered_stack *last)
{
    const struct frame marker = {.binary = interner->truncated};
    size_t depth = trace->depth + (trace->cut ? 1 : 0), shared = 0;

    while (shared < MIN(depth, last->count) &&
           is_remembered(&last->items[shared], frame_at(trace, shared, &marker)))
        shared++;
    if (shared == depth)
        return last->items[depth - 1].node;

    /* Until the last step, node holds the frame's binary, and then its location. */
    vector_reserve(last, depth);
    last->count = depth;
    for (size_t level = shared; level < depth; level++) {
        const struct frame *frame = frame_at(trace, level, &marker);
        uint32_t binary = intern_binary(interner, frame->binary);

        last->items[level] = (struct remembered_frame){frame_identity(frame), frame->address, binary};
        key_table_expect(&interner->locations, location_key(frame, binary).words);
    }
    for (size_t level = shared; level < depth; level++)
        last->items[level].node =
            intern_location(interner, frame_at(trace, level, &marker), last->items[level].node);
    for (size_t level = shared; level < depth; level++)
        last->items[level].node =
            intern_node(interner, level > 0 ? last->items[level - 1].node : 0, last->items[level].node);
    return last->items[depth - 1].node;
}

static uint64_t find_stack(struct interner *interner, const struct trace *trace, uint64_t thread)
{
    uint64_t unknown = 0;
    uint64_t *node =
        trace->stack_serial ? &hash_map_put(&interner->stack_serials, trace->stack_serial)->number : &unknown;

    if (*node == 0)
        *node = intern_stack(interner, trace, &interner->stacks[thread % REMEMBERED_STACKS]);
    return *node;
}

void interner_add_trace(struct interner *interner, const struct trace *trace)
{
    struct segment_info *info = &interner->info;
    int64_t waited =
        trace->event->kind == EVENT_OFF_CPU ? (int64_t)(trace->weight / MAX(trace->count, 1)) : 0;
    int64_t began = wait_ending_at(trace->time, MIN(waited, trace->time), trace->weight).since;
    uint64_t thread = intern_thread(interner, trace);
    uint64_t values[MAX_COLUMNS] = {
        [SAMPLE_TIME] = (uint64_t)trace->time,
        [SAMPLE_EVENT] = intern_event(interner, trace->event),
        [SAMPLE_THREAD] = thread,
        [SAMPLE_CPU] = trace->cpu,
        [SAMPLE_STACK] = find_stack(interner, trace, thread),
        [SAMPLE_COUNT] = trace->count,
        [SAMPLE_WEIGHT] = trace->weight,
        [SAMPLE_ACTION] = trace->action,
        [SAMPLE_BLOCK] = trace->block,
    };

    block_writer_add(&interner->sample_rows, values, &interner->codec, &interner->rows.blocks);
    interner->waiting_rows++;
    info->first_time = info->sample_rows == 0 ? began : MIN(info->first_time, began);
    info->last_time = info->sample_rows == 0 ? trace->time : MAX(info->last_time, trace->time);
    info->sample_rows++;
    if (trace->action != SAMPLE_TAKEN)
        return;

    uint64_t samples = trace_samples(trace);
    info->samples += (int64_t)samples;
    if (trace->cut)
        interner_add_problem(interner, trace->cut, trace->frames[trace->depth - 1].binary->path, samples);
}

void interner_add_problem(struct interner *interner, enum problem problem, const char *subject,
                          uint64_t count)
{
    segment_count_problem(&interner->rows, problem_describe(problem)->name, subject, count);
}

void interner_add_loss(struct interner *interner, enum problem cause, const char *event, int64_t time,
                       uint64_t count)
{
    /* The count may come from a file. Far beyond any real one, it stops growing, so that no sum overflows. */
    int64_t added = (int64_t)MIN(count, (uint64_t)(MOST_LOSSES - interner->info.lost));

    segment_count_loss(&interner->rows, problem_describe(cause)->name, event, time, added);
    interner->info.lost += added;
}

bool interner_has_news(const struct interner *interner)
{
    const struct segment *rows = &interner->rows;

    return interner->waiting_rows + rows->problems.count + rows->losses.count +
               interner->requests.list.count >
           0;
}

void interner_take(struct interner *interner, struct segment *rows, struct naming_requests *requests)
{
    block_writer_flush(&interner->location_rows, &interner->codec, &interner->rows.blocks);
    block_writer_flush(&interner->node_rows, &interner->codec, &interner->rows.blocks);
    block_writer_flush(&interner->sample_rows, &interner->codec, &interner->rows.blocks);

    *rows = interner->rows;
    rows->info = interner->info;
    *requests = interner->requests;
    interner->rows = (struct segment){0};
    interner->requests = (struct naming_requests){0};
    interner->waiting_rows = 0;
}

struct interner_load interner_load(const struct interner *interner)
{
    /* A process or thread takes a slot here, but far more in each query, so it weighs as there. */
    return (struct interner_load){
        .waiting_rows = interner->waiting_rows,
        .sample_rows = (size_t)interner->info.sample_rows,
        .memory = (size_t)trie_count(&interner->nodes) * 8 + interner->nodes.branches.count * 16 +
                  (size_t)interner->locations.count * 48 + interner->stack_serials.count * 32 +
                  (interner->processes.count + interner->threads.count + interner->label_sets.count +
                   interner->binaries.count) *
                      128,
    };
}
