#include "upkeep/thinning.h"

#include <math.h>

#include "base/hash.h"
#include "base/intern.h"
#include "model/event.h"
#include "segment/dictionary.h"
#include "segment/sample_reader.h"
#include "upkeep/repack.h"

#define FACTOR 8                 /* one row in so many is kept */
#define FEWEST_ROWS INT64_C(128) /* no event is thinned to fewer */
#define SMALLEST_FILE (24 * KIB) /* half of which is the empty tables */
#define MOST_SUBJECTS 8          /* only so many problems, the most frequent, keep theirs */

/* Chances are fixed-point numbers, so that every pass over the rows draws the same ones. */
#define CERTAIN (UINT64_C(1) << 32)

/* Count and weight are treated alike. */
#define MEASURES 2
static const int measure_columns[MEASURES] = {SAMPLE_COUNT, SAMPLE_WEIGHT};

struct measure {
    double total;
    uint64_t left_out, handed_out; /* the sum over rows that go, and how much of it kept rows have had */
    double claims, claims_met;     /* likewise, of what kept rows are owed on average */
};

struct event_plan {
    int64_t rows;
    uint64_t chances; /* their sum, over rows that are not certain */
    uint64_t step;    /* a row is drawn each time the sum of chances passes a multiple of this */
    uint64_t drawn, written;
    struct measure measures[MEASURES];
};

struct heap_block {
    uint32_t rows[SAMPLE_WATCHED + 1]; /* by action */
    bool kept;
    uint64_t measures[MEASURES];
};

struct thinning {
    struct segment *segment;
    struct dictionary dictionary;
    struct block_codec codec;
    VECTOR(struct event_plan) events;

    /* Rows of one event, process and leaf are a group, with a stretch of its event's sum of chances. */
    struct key_table groups;
    u64_vector starts, positions;

    struct key_table heap_keys;
    VECTOR(struct heap_block) heap_blocks;

    struct block_writer writer;
    block_vector blocks;
    u32_vector thread_ids; /* new by old */
    uint32_t thread_count;
};

bool thinning_helps(const struct segment_info *info, uint64_t file_size)
{
    return info->thinning >= 0 && info->thinning < THINNING_LEVELS && info->sample_rows > 2 * FEWEST_ROWS &&
           file_size > SMALLEST_FILE;
}

static struct event_plan *plan_of(const struct thinning *thinning, const uint64_t *sample)
{
    return &thinning->events.items[sample[SAMPLE_EVENT]];
}

static const struct process_row *process_of(const struct thinning *thinning, const uint64_t *sample)
{
    const struct segment *segment = thinning->segment;

    return &segment->processes.items[segment->threads.items[sample[SAMPLE_THREAD] - 1].process - 1];
}

/* NULL for other events. One process can have several rows, so it is known by its facts. */
static struct heap_block *heap_block_of(struct thinning *thinning, const uint64_t *sample)
{
    if (thinning->segment->events.items[sample[SAMPLE_EVENT] - 1].kind != EVENT_HEAP)
        return NULL;

    const struct process_row *process = process_of(thinning, sample);
    int64_t owner[] = {process->pid, process->start_time, process->exec_count};
    uint64_t key[] = {hash_bytes(owner, sizeof(owner), sample[SAMPLE_EVENT]), sample[SAMPLE_BLOCK]};

    return vector_at(&thinning->heap_blocks, key_table_intern(&thinning->heap_keys, key, NULL));
}

static bool is_short_lived(const struct heap_block *block)
{
    return block->rows[SAMPLE_TAKEN] == 1 && block->rows[SAMPLE_FREED] == 1 && !block->rows[SAMPLE_CARRIED];
}

static bool may_go(struct thinning *thinning, const uint64_t *sample)
{
    const struct heap_block *block = heap_block_of(thinning, sample);

    return sample[SAMPLE_ACTION] == SAMPLE_TAKEN && (!block || is_short_lived(block));
}

static uint64_t chance_of(struct thinning *thinning, const uint64_t *sample)
{
    const struct event_plan *plan = plan_of(thinning, sample);
    double share = 0;

    if (plan->rows <= FEWEST_ROWS || !may_go(thinning, sample))
        return CERTAIN;
    for (size_t i = 0; i < MEASURES; i++)
        share += plan->measures[i].total > 0 ? (double)sample[measure_columns[i]] / plan->measures[i].total
                                             : 1 / (double)plan->rows;

    int64_t wanted = MAX(plan->rows / FACTOR, FEWEST_ROWS);
    double chance = share / MEASURES * (double)wanted;
    return chance >= 1 ? CERTAIN : MAX((uint64_t)(chance * (double)CERTAIN), 1);
}

static uint32_t group_of(struct thinning *thinning, const uint64_t *sample)
{
    uint64_t leaf = thinning->dictionary.nodes.items[sample[SAMPLE_STACK]].location;
    uint64_t key[] = {sample[SAMPLE_EVENT], (uint64_t)process_of(thinning, sample)->id << 32 | leaf};

    return key_table_intern(&thinning->groups, key, NULL);
}

static void note_heap_block(struct thinning *thinning, uint64_t *sample)
{
    struct heap_block *block = heap_block_of(thinning, sample);

    /* Being freed before it is allocated makes it two blocks with one number, which are left alone. */
    if (block)
        block->rows[sample[SAMPLE_ACTION]] +=
            sample[SAMPLE_ACTION] == SAMPLE_TAKEN && block->rows[SAMPLE_FREED] ? 2 : 1;
}

static void add_to_totals(struct thinning *thinning, uint64_t *sample)
{
    struct event_plan *plan = plan_of(thinning, sample);

    if (!may_go(thinning, sample))
        return;
    plan->rows++;
    for (size_t i = 0; i < MEASURES; i++)
        plan->measures[i].total += (double)sample[measure_columns[i]];
}

static void add_to_group(struct thinning *thinning, uint64_t *sample)
{
    uint64_t chance = chance_of(thinning, sample);

    if (chance == CERTAIN)
        return;
    *vector_at(&thinning->starts, group_of(thinning, sample)) += chance;
    plan_of(thinning, sample)->chances += chance;
}

/* By program, leaf and process. A sealed segment numbers locations by address, so a function's are
 * neighbours. */
static int compare_groups(const void *left, const void *right, void *context)
{
    const struct thinning *thinning = context;
    const struct process_row *processes = thinning->segment->processes.items;
    uint64_t a = key_table_key(&thinning->groups, *(const uint32_t *)left)[1];
    uint64_t b = key_table_key(&thinning->groups, *(const uint32_t *)right)[1];
    int order = a >> 32 == b >> 32 ? 0 : strcmp(processes[(a >> 32) - 1].name, processes[(b >> 32) - 1].name);

    if (order == 0)
        order = COMPARE((uint32_t)a, (uint32_t)b);
    return order != 0 ? order : COMPARE(a, b);
}

/* Turns each group's sum of chances into its start. The random first step is what makes the draw fair. */
static void lay_out_groups(struct thinning *thinning)
{
    const struct segment_info *info = &thinning->segment->info;
    int64_t seed[] = {info->sequence, info->thinning, info->first_time, info->wall_offset};
    CLEANUP(u32_vector_free) u32_vector order = {0};
    CLEANUP(u64_vector_free) u64_vector ends = {0};

    VECTOR_FOREACH(plan, &thinning->events) {
        plan->step = MAX(plan->chances / MAX(plan->chances / CERTAIN, 1), 1);
        vector_push(&ends, hash_bytes(seed, sizeof(seed), ends.count) % plan->step);
    }
    for (uint32_t group = 1; group <= thinning->groups.count; group++)
        vector_push(&order, group);
    if (order.count > 1)
        qsort_r(order.items, order.count, sizeof(uint32_t), compare_groups, thinning);
    VECTOR_FOREACH(group, &order) {
        uint64_t *end = vector_at(&ends, key_table_key(&thinning->groups, *group)[0]);
        uint64_t *start = vector_at(&thinning->starts, *group), chances = *start;

        *start = *end;
        *end += chances;
    }
}

static bool draw(struct thinning *thinning, const uint64_t *sample, uint64_t chance)
{
    uint32_t group = group_of(thinning, sample);
    uint64_t *position = vector_at(&thinning->positions, group), step = plan_of(thinning, sample)->step;
    uint64_t before = thinning->starts.items[group] + *position;

    *position += chance;
    return (before + chance) / step > before / step;
}

/* What a drawn row must gain for its expected value to be its own. */
static double claim_of(const struct event_plan *plan, uint64_t value, uint64_t chance)
{
    return (double)value * MAX((double)plan->step / (double)chance - 1, 0);
}

/* A dry run of the draw, to find how much will be left out, so that scale() can share that out exactly. */
static void rehearse(struct thinning *thinning, uint64_t *sample)
{
    struct event_plan *plan = plan_of(thinning, sample);
    uint64_t chance = chance_of(thinning, sample);

    if (chance == CERTAIN)
        return;

    bool drawn = draw(thinning, sample, chance);
    plan->drawn += drawn;
    for (size_t i = 0; i < MEASURES; i++)
        if (drawn)
            plan->measures[i].claims += claim_of(plan, sample[measure_columns[i]], chance);
        else
            plan->measures[i].left_out += sample[measure_columns[i]];
}

/* Shares out what was left out by the rows' claims. Rounding the running sum loses nothing. */
static void scale(struct event_plan *plan, uint64_t *sample, uint64_t chance)
{
    plan->written++;
    for (size_t i = 0; i < MEASURES; i++) {
        struct measure *measure = &plan->measures[i];

        measure->claims_met += claim_of(plan, sample[measure_columns[i]], chance);

        double part = measure->claims > 0 ? measure->claims_met / measure->claims
                                          : (double)plan->written / (double)plan->drawn;
        double due = round(part * (double)measure->left_out);
        uint64_t total = plan->written == plan->drawn || due >= (double)measure->left_out ? measure->left_out
                                                                                          : (uint64_t)due;
        sample[measure_columns[i]] += total - measure->handed_out;
        measure->handed_out = total;
    }
}

/* A block's release follows the fate of its allocation. Returns whether the row stays. */
static bool follow_allocation(struct heap_block *block, uint64_t *sample, bool kept)
{
    if (sample[SAMPLE_ACTION] == SAMPLE_TAKEN)
        block->kept = kept;
    for (size_t i = 0; i < MEASURES; i++)
        if (sample[SAMPLE_ACTION] == SAMPLE_TAKEN)
            block->measures[i] = sample[measure_columns[i]];
        else
            sample[measure_columns[i]] = block->measures[i];
    return block->kept;
}

static void write_if_kept(struct thinning *thinning, uint64_t *sample)
{
    uint64_t chance = chance_of(thinning, sample);
    bool kept = chance == CERTAIN || draw(thinning, sample, chance);
    struct heap_block *block = heap_block_of(thinning, sample);

    if (kept && chance != CERTAIN)
        scale(plan_of(thinning, sample), sample, chance);
    if (block && is_short_lived(block))
        kept = follow_allocation(block, sample, kept);
    if (!kept)
        return;

    uint32_t *thread = vector_at(&thinning->thread_ids, sample[SAMPLE_THREAD]);
    if (*thread == 0)
        *thread = ++thinning->thread_count;
    sample[SAMPLE_THREAD] = *thread;
    block_writer_add(&thinning->writer, sample, &thinning->codec, &thinning->blocks);
}

static bool visit_samples(struct thinning *thinning, void (*visit)(struct thinning *, uint64_t *sample))
{
    CLEANUP(sample_reader_free)
    struct sample_reader reader = SAMPLE_READER(thinning->segment, &thinning->dictionary, &thinning->codec);
    uint64_t sample[MAX_COLUMNS];

    thinning->positions.count = 0;
    while (sample_reader_next(&reader, sample))
        visit(thinning, sample);
    return !reader.damaged;
}

static int compare_largest_first(const void *a, const void *b)
{
    return COMPARE(((const struct problem_row *)b)->count, ((const struct problem_row *)a)->count);
}

/* Every segment's problems stay in memory. Rows with one name and no subject are added up when stored. */
static void drop_minor_subjects(struct segment *segment)
{
    vector_sort(&segment->problems, compare_largest_first);
    for (size_t i = MOST_SUBJECTS; i < segment->problems.count; i++)
        segment->problems.items[i].subject = "";
}

static void replace_samples(struct thinning *thinning)
{
    struct segment *segment = thinning->segment;

    block_writer_flush(&thinning->writer, &thinning->codec, &thinning->blocks);
    segment->info.sample_rows = thinning->writer.rows_packed;
    segment->info.thinning++;
    segment_replace_samples(segment, &thinning->blocks, &thinning->thread_ids);
    drop_minor_subjects(segment);
}

bool segment_thin(struct segment *segment)
{
    struct thinning thinning = {
        .segment = segment,
        .groups = KEY_TABLE(2),
        .heap_keys = KEY_TABLE(2),
        .writer = BLOCK_WRITER(BLOCK_SAMPLES),
    };

    vector_at(&thinning.events, segment->events.count);
    bool good = dictionary_unpack(segment, &thinning.dictionary) && visit_samples(&thinning, note_heap_block);
    if (good) {
        visit_samples(&thinning, add_to_totals);
        visit_samples(&thinning, add_to_group);
        lay_out_groups(&thinning);
        visit_samples(&thinning, rehearse);
        visit_samples(&thinning, write_if_kept);
        replace_samples(&thinning);
    }
    dictionary_free(&thinning.dictionary);
    block_codec_free(&thinning.codec);
    vector_free(&thinning.events);
    key_table_free(&thinning.groups);
    vector_free(&thinning.starts);
    vector_free(&thinning.positions);
    key_table_free(&thinning.heap_keys);
    vector_free(&thinning.heap_blocks);
    rows_free(&thinning.writer.rows);
    vector_free(&thinning.thread_ids);
    return good && segment_repack(segment);
}
