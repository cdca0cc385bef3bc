#include "query/explain/gather.h"

#include <math.h>

#include "base/hash_map.h"
#include "model/wait.h"
#include "query/explain/workloads.h"

/* A long wait is measured rather than sampled, so it is as good evidence as many of this length. */
#define WAIT_GRAIN (50 * MILLISECOND)

/* A heap block is brief if it is freed within this part of the span. */
#define BRIEF_PARTS 1000

/* What a workload has had lately, which decides how much of it is kept. */
struct pace {
    uint32_t bin;
    double weight, weight_before;
};

struct reading {
    struct history *history;
    struct key_table workload_keys, process_keys;
    VECTOR(struct pace) paces;    /* by workload */
    double quota;                 /* hits in a bin for a workload that had all of it; 0 for any number */
    double weight, weight_before; /* of that bin so far, and of the one before */
    uint32_t bin, hits_in_bin;
    uint64_t draws;
    int64_t last_time;
    span_vector silences;
    struct hash_map brief_blocks; /* by thread and stack: an index + 1 */
    heap_block_vector blocks;
    u32_vector spare_blocks;
};

static void reading_free(struct reading *reading)
{
    key_table_free(&reading->workload_keys);
    key_table_free(&reading->process_keys);
    vector_free(&reading->paces);
    vector_free(&reading->silences);
    hash_map_free(&reading->brief_blocks);
    vector_free(&reading->blocks);
    vector_free(&reading->spare_blocks);
}

static uint32_t label_frame(void *context, const struct location *location, const struct source_line *line)
{
    struct history *history = context;

    (void)location;
    *vector_at(&history->functions, line->function->id) = line->function;
    return line->function->id;
}

static struct reading start_reading(struct history *history, int64_t since)
{
    return (struct reading){
        history, KEY_TABLE(2), KEY_TABLE(4), .last_time = since,
        .quota = history_is_large(history) ? (double)MOST_HITS / (double)history->bins.count : 0};
}

static uint32_t find_workload(struct reading *reading, const struct stored_thread *thread)
{
    uint64_t key[] = {hash_text(thread->process->name, 0), hash_text(workload_service_of(thread), 0)};
    bool added;
    uint32_t index = key_table_intern(&reading->workload_keys, key, &added) - 1;

    if (added)
        vector_push(&reading->history->workloads, (struct workload){.thread = thread, .seen = NO_SPAN});
    return index;
}

static void identify(struct reading *reading, struct thread_life *life)
{
    const struct stored_process *process = life->thread->process;

    life->workload = find_workload(reading, life->thread);
    life->process = key_table_intern(&reading->process_keys,
                                     (uint64_t[]){(uint64_t)process->pid << 32 | process->exec_count,
                                                  (uint64_t)process->start_time, hash_text(process->host, 0),
                                                  life->workload},
                                     NULL);
}

static struct thread_life *meet_thread(struct reading *reading, const struct sample *sample)
{
    struct thread_life *life = vector_at(&reading->history->threads, sample->thread->id);

    if (!life->thread) {
        *life = (struct thread_life){sample->thread, .seen = NO_SPAN};
        identify(reading, life);
    }
    life->seen.since = MIN(life->seen.since, sample->time - sample->duration);
    life->seen.until = MAX(life->seen.until, sample->time + 1);
    life->samples += (double)sample->count;
    return life;
}

/* Adjusts the quota so that the bins get their share of the hits. */
static void enter_bin(struct reading *reading, uint32_t bin)
{
    double allowed = (double)MOST_HITS / (double)reading->history->bins.count;

    reading->quota *= fmin(allowed / fmax(reading->hits_in_bin, 1), 1.25);
    reading->quota = fmin(fmax(reading->quota, 1), allowed);
    reading->weight_before = reading->weight;
    reading->weight = 0;
    reading->bin = bin;
    reading->hits_in_bin = 0;
}

/* Threshold sampling: a light hit is kept with a chance in proportion to its weight. */
static bool draw_hit(struct reading *reading, uint32_t workload, struct hit *hit)
{
    struct pace *pace = vector_at(&reading->paces, workload);
    uint32_t bin = hit->tick / TICKS_PER_BIN;

    if (bin > reading->bin)
        enter_bin(reading, bin);
    if (bin > pace->bin)
        *pace = (struct pace){bin, 0, bin == pace->bin + 1 ? pace->weight : 0};
    pace->weight += hit->weight;

    /* A workload's hits go with the root of its cost: the busy ones matter most, but the others are searched
     * too. */
    reading->weight += hit->weight;
    double least =
        sqrt(MAX(pace->weight, pace->weight_before) * MAX(reading->weight, reading->weight_before)) /
        reading->quota;
    if (hit->weight < least) {
        if ((double)hash_u64(hash_u64(++reading->draws)) * 0x1p-64 * least >= hit->weight)
            return false;
        hit->weight = (float)least;
        hit->variance = (float)(least * least);
    }
    reading->hits_in_bin++;
    return true;
}

static void add_hit(struct reading *reading, const struct thread_life *life, int64_t time, double weight,
                    double grain)
{
    struct history *history = reading->history;
    struct workload *workload = &history->workloads.items[life->workload];
    struct hit hit = {history_tick_of_time(history, time), 0, life->thread->id, (float)weight,
                      (float)(weight * grain)};
    struct cost *all = &history->bins.items[hit.tick / TICKS_PER_BIN].all;

    all->weight += weight;
    all->variance += weight * grain;
    all->samples += weight / grain;
    workload->weight += weight;
    if (reading->quota > 0 && !draw_hit(reading, life->workload, &hit))
        return;
    hit.stack = call_tree_add(&history->calls, history->cursor);
    vector_push(&workload->hits, hit);
}

static void add_sample(struct reading *reading, const struct sample *sample, bool is_sum)
{
    const struct history *history = reading->history;
    const struct thread_life *life = meet_thread(reading, sample);
    double weight = (double)sample->weight, grain = is_sum ? weight / (double)MAX(sample->count, 1) : weight;

    if (sample->time - sample->duration - reading->last_time > history->width / 4 && !is_sum)
        vector_push(&reading->silences, (struct span){reading->last_time, sample->time - sample->duration});
    reading->last_time = MAX(reading->last_time, sample->time);
    if (sample->weight == 0)
        return;
    if (sample->duration == 0) {
        add_hit(reading, life, sample->time, weight, grain);
        return;
    }

    struct wait rest = wait_ending_at(sample->time, sample->duration, sample->weight), part;
    grain *= fmin(1, (double)WAIT_GRAIN / (double)sample->duration);
    while (wait_take_slot(&rest, history->start, history->width, &part))
        if (part.weight > 0)
            add_hit(reading, life, part.since, (double)part.weight, fmin(grain, (double)part.weight));
}

/* Brief blocks of one thread and stack are added up into one, and their places are used again. */
static void free_block(struct reading *reading, uint32_t index, uint32_t tick)
{
    struct heap_block *block = &reading->blocks.items[index];

    block->freed = MAX(tick, block->made);
    if (block->freed - block->made > reading->history->bins.count * TICKS_PER_BIN / BRIEF_PARTS)
        return;

    struct hash_entry *brief =
        hash_map_put(&reading->brief_blocks, (uint64_t)block->thread << 32 | block->stack);
    block->freed = 0;
    if (brief->number == 0) {
        brief->number = index + 1;
        return;
    }
    reading->blocks.items[brief->number - 1].bytes += block->bytes;
    block->bytes = 0;
    vector_push(&reading->spare_blocks, index);
}

/* The tick at which the first gap after a time begins; or 0. What was freed in a gap has no row to say so. */
static uint32_t next_gap(const struct history *history, int64_t time)
{
    VECTOR_FOREACH(gap, &cursor_survey(history->cursor)->coverage.gaps)
        if (gap->since >= time)
            return history_tick_of_time(history, gap->since);
    return 0;
}

static void add_block(struct reading *reading, const struct sample *sample)
{
    struct history *history = reading->history;
    uint64_t *memo = cursor_block_memo(history->cursor);
    uint32_t tick = history_tick_of_time(history, sample->time);

    meet_thread(reading, sample);
    if (sample->action == SAMPLE_FREED) {
        free_block(reading, (uint32_t)*memo, tick);
        return;
    }
    *memo = reading->spare_blocks.count > 0 ? reading->spare_blocks.items[--reading->spare_blocks.count]
                                            : reading->blocks.count;
    *vector_at(&reading->blocks, *memo) = (struct heap_block){
        tick,
        cursor_block_is_stray(history->cursor, sample->block) ? next_gap(history, sample->time) : STILL_LIVE,
        call_tree_add(&history->calls, history->cursor), sample->thread->id, (double)sample->weight};
}

static void hand_out_blocks(struct reading *reading)
{
    struct history *history = reading->history;

    VECTOR_FOREACH(block, &reading->blocks) {
        struct workload *workload = &history->workloads.items[history->threads.items[block->thread].workload];
        int64_t life =
            history_time_of_tick(history, block->freed) - history_time_of_tick(history, block->made);

        if (block->bytes > 0)
            vector_push(&workload->blocks, *block);
        workload->weight += block->bytes * (double)MAX(life, 0) / SECOND;
    }
}

static int read_cursor(struct reading *reading, struct error *error)
{
    struct history *history = reading->history;
    bool has_sums = cursor_survey(history->cursor)->resolution > 0;
    const struct sample *sample;
    int r;

    history->calls =
        CALL_TREE_IN_ORDER(.label_frame = label_frame, .context = history, .merges_recursion = true);
    if (history->is_heap)
        cursor_free_abandoned_blocks(history->cursor);
    else
        cursor_flatten_heap(history->cursor);
    while ((r = cursor_next(history->cursor, &sample, error)) > 0)
        if (history->is_heap)
            add_block(reading, sample);
        else
            add_sample(reading, sample, has_sums);
    hand_out_blocks(reading);
    return r;
}

/* Some bins of a history, for one thread to read with a cursor of its own. */
struct slice {
    struct history history; /* it borrows the bins */
    struct reading reading;
    struct span span;
    int result;
    struct error error;
};

struct slicing {
    const struct history_source *source;
    struct slice slices[CREW_MOST];
};

static void read_slice(void *context, size_t member)
{
    struct slicing *slicing = context;
    struct slice *slice = &slicing->slices[member];
    struct history *history = &slice->history;
    struct selection selection = *cursor_selection(history->cursor);

    selection.since = slice->span.since;
    selection.until = slice->span.until;
    selection.all = false;
    selection.event = history->event->name;
    history->cursor = NULL;
    history->span = slice->span;
    slice->result = slicing->source->opener.open(slicing->source->opener.context, &selection,
                                                 HISTORY_NEEDS(0), &history->cursor, &slice->error);
    if (slice->result < 0)
        return;
    cursor_keep_main_event(history->cursor);
    slice->result = read_cursor(&slice->reading, &slice->error);
    if (slice->span.until - slice->reading.last_time > history->width / 4)
        vector_push(&slice->reading.silences, (struct span){slice->reading.last_time, slice->span.until});
}

/* Each slice's cursor numbers its own objects, so the slice's ids are shifted past those that the history
 * has. One thread or function can therefore have several. */
static void append_slice(struct reading *reading, struct slice *slice)
{
    struct history *history = reading->history, *part = &slice->history;
    uint32_t threads = (uint32_t)history->threads.count, functions = (uint32_t)history->functions.count;
    uint32_t nodes = call_tree_count(&history->calls);

    vector_splice(&history->functions, functions, 0, part->functions.items, part->functions.count);
    vector_reserve(&history->calls.nodes.nodes, nodes + call_tree_count(&part->calls));
    VECTOR_FOREACH(node, &part->calls.nodes.nodes)
        vector_push(&history->calls.nodes.nodes,
                    (struct trie_node){node->parent > 0 ? node->parent + nodes : 0, node->label + functions});
    VECTOR_FOREACH(life, &part->threads) {
        if (life->thread)
            identify(reading, life);
        vector_push(&history->threads, *life);
    }
    VECTOR_FOREACH(from, &part->workloads) {
        struct workload *to = &history->workloads.items[find_workload(reading, from->thread)];

        to->weight += from->weight;
        vector_reserve(&to->hits, to->hits.count + from->hits.count);
        VECTOR_FOREACH(hit, &from->hits)
            vector_push(&to->hits, (struct hit){hit->tick, hit->stack + nodes, hit->thread + threads,
                                                hit->weight, hit->variance});
        workload_free(from);
    }
    vector_splice(&reading->silences, reading->silences.count, 0, slice->reading.silences.items,
                  slice->reading.silences.count);
}

static int read_in_slices(struct reading *reading, const struct history_source *source, size_t count,
                          struct error *error)
{
    struct history *history = reading->history;
    struct slicing slicing = {.source = source};
    int r = 0;

    for (size_t i = 0; i < count; i++) {
        struct slice *slice = &slicing.slices[i];

        slice->history = *history;
        slice->span = history_span_of(
            history, (struct bins){history->bins.count * i / count, history->bins.count * (i + 1) / count});
        slice->reading = start_reading(&slice->history, slice->span.since);
    }
    crew_run(count, read_slice, &slicing);
    for (struct slice *slice = slicing.slices; slice < slicing.slices + count; slice++) {
        if (slice->result < 0 && slice->result != -ENODATA)
            r = error_set(error, slice->result, "%s", slice->error.message);
        if (slice->history.cursor)
            cursor_note_skipped_by(history->cursor, slice->history.cursor);
        append_slice(reading, slice);
        history->slices[slice - slicing.slices] = slice->history.cursor;
        slice->history.bins = (bin_vector){0};
        history_free(&slice->history);
        reading_free(&slice->reading);
    }
    return r;
}

int gather_samples(struct history *history, const struct history_source *source, span_vector *silences,
                   struct error *error)
{
    CLEANUP(reading_free) struct reading reading = start_reading(history, history->span.since);
    const struct survey *survey = cursor_survey(history->cursor);

    /* The heap's blocks last from one slice into the next, and the fleet's sums are in memory already. */
    size_t slices = history->is_heap || survey->resolution > 0 || history->bins.count < CREW_MOST
                        ? 1
                        : crew_size(survey->samples);
    int r = slices > 1 ? read_in_slices(&reading, source, slices, error) : read_cursor(&reading, error);

    *silences = reading.silences;
    reading.silences = (span_vector){0};
    return r;
}
