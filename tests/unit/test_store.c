/* Seeded properties of the store: a cursor gives back what was recorded wherever the segments end, and
 * thinning keeps totals. Also the limits on the memory of queries and of names. */
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "ingest/namer.h"
#include "ingest/recorder.h"
#include "query/cursor.h"
#include "remove_folder.h"
#include "segment/catalog.h"
#include "segment/folder.h"
#include "upkeep/thinning.h"

enum {
    PROCESSES = 400,
    FUNCTIONS = 24,
    MAX_DEPTH = 6
};

enum {
    CPU_CLOCK,
    UNEVEN,
    RARE,
    HEAP,
    OFF_CPU,
    EVENTS
};

static const struct event_type events[EVENTS] = {{"cpu-clock", EVENT_COUNTER, UNIT_NANOSECONDS},
                                                 {"uneven", EVENT_COUNTER, UNIT_NANOSECONDS},
                                                 {"rare", EVENT_TRACEPOINT, UNIT_COUNT},
                                                 {"heap", EVENT_HEAP, UNIT_BYTES},
                                                 {"off-cpu", EVENT_OFF_CPU, UNIT_NANOSECONDS}};

struct model_sample {
    int64_t time; /* wall */
    uint32_t event, pid, cpu, depth;
    uint32_t functions[MAX_DEPTH];
    uint64_t count, weight, block;
    enum sample_action action;
};

struct fixture {
    char folder[32];
    uint64_t random;
    struct binary *binaries[2];
    char names[FUNCTIONS][16];
    struct recorder *recorder;
    int64_t now, wall_offset;
    VECTOR(struct model_sample) samples;
    struct error error;
};

static uint64_t pick(struct fixture *fixture, uint64_t count)
{
    return hash_u64(hash_u64(++fixture->random)) % count;
}

static int set_up(void **state)
{
    struct fixture *fixture = *state = NEW(struct fixture);

    fixture->binaries[0] = binary_create("/bin/app", ADDRESS_RUN_TIME, PROBLEM_NONE);
    fixture->binaries[1] = binary_create("/lib/library", ADDRESS_RUN_TIME, PROBLEM_NONE);
    for (int i = 0; i < FUNCTIONS; i++)
        snprintf(fixture->names[i], sizeof(fixture->names[i]), "f%d", i);
    fixture->now = HOUR;
    fixture->wall_offset = 20000 * DAY;
    snprintf(fixture->folder, sizeof(fixture->folder), "/tmp/perfconv-XXXXXX");
    return mkdtemp(fixture->folder) ? 0 : -1;
}

static int tear_down(void **state)
{
    AUTO_FREE struct fixture *fixture = *state;

    binary_release(fixture->binaries[0]);
    binary_release(fixture->binaries[1]);
    vector_free(&fixture->samples);
    return remove_folder(fixture->folder);
}

static void start_recorder(struct fixture *fixture)
{
    static const param_list labels;
    struct recorder_options options = {
        .folder = fixture->folder,
        .host = "host",
        .labels = &labels,
        .wall_offset = fixture->wall_offset,
        .start_time = fixture->now,
        .has_wall_clock = true,
        .has_times = true,
        .patient = true,
        .time_unit = 1,
    };

    assert_int_equal(recorder_create(&options, &fixture->recorder, &fixture->error), 0);
}

static void stop_recorder(struct fixture *fixture)
{
    assert_int_equal(recorder_destroy(TAKE(fixture->recorder)), 0);
}

static struct model_sample random_sample(struct fixture *fixture, uint32_t event)
{
    struct model_sample sample = {
        .event = event,
        .pid = 1 + (uint32_t)pick(fixture, pick(fixture, 4) ? 4 : PROCESSES),
        .cpu = (uint32_t)pick(fixture, 128),
        .depth = 1 + (uint32_t)pick(fixture, MAX_DEPTH),
        .count = event == RARE ? 1 + pick(fixture, 3) : 1,
        .weight = event == CPU_CLOCK ? 20408163 : pick(fixture, UINT64_C(1) << pick(fixture, 24)),
    };

    for (size_t i = 0; i < sample.depth; i++)
        sample.functions[i] = (uint32_t)pick(fixture, 1 + pick(fixture, FUNCTIONS));
    return sample;
}

static void record(struct fixture *fixture, struct model_sample sample)
{
    struct trace_sink sink = recorder_sink(fixture->recorder);
    char *name = fixture->names[sample.pid % FUNCTIONS];
    struct process_facts process = {.serial = sample.pid, .pid = sample.pid, .name = name};
    struct thread_facts thread = {.serial = sample.pid, .tid = sample.pid + 1000, .name = name};
    struct code_label labels[MAX_DEPTH];
    struct frame frames[MAX_DEPTH];

    for (size_t i = 0; i < sample.depth; i++) {
        uint64_t function = sample.functions[i];

        labels[i] = code_label_of(fixture->names[function], function * 16, 16);
        frames[i] = (struct frame){fixture->binaries[function % 2], function * 16 + 1, .label = &labels[i]};
    }
    fixture->now += 1 + (int64_t)pick(fixture, MILLISECOND);
    sink.trace(sink.context, &(struct trace){.time = fixture->now,
                                             .event = &events[sample.event],
                                             .process = &process,
                                             .thread = &thread,
                                             .cpu = sample.cpu,
                                             .count = sample.count,
                                             .weight = sample.weight,
                                             .action = sample.action,
                                             .block = sample.block,
                                             .frames = frames,
                                             .depth = sample.depth});
    sample.time = fixture->now + fixture->wall_offset;
    vector_push(&fixture->samples, sample);
}

/* Each of the ways in which a commit or a segment ends. */
static void interrupt(struct fixture *fixture)
{
    struct trace_sink sink = recorder_sink(fixture->recorder);
    uint64_t way = pick(fixture, 8);

    if (way == 0) {
        stop_recorder(fixture);
        start_recorder(fixture);
    } else if (way == 1) {
        sink.clock(sink.context, fixture->wall_offset += MINUTE);
    } else if (way == 2) {
        recorder_tick(fixture->recorder, fixture->now += HOUR);
    } else {
        recorder_flush(fixture->recorder);
    }
}

static void expect_sample(const struct fixture *fixture, struct cursor *cursor,
                          const struct model_sample *model)
{
    const struct location *const *stack;
    const struct sample *sample;
    struct error error;

    assert_int_equal(cursor_next(cursor, &sample, &error), 1);
    assert_int_equal(sample->time, model->time);
    assert_string_equal(sample->event->name, events[model->event].name);
    assert_int_equal(sample->thread->process->pid, model->pid);
    assert_int_equal(sample->thread->tid, model->pid + 1000);
    assert_int_equal(sample->cpu, model->cpu);
    assert_int_equal(sample->count, model->count);
    assert_int_equal(sample->weight, model->weight);
    assert_int_equal(cursor_stack(cursor, &stack), model->depth);
    for (size_t i = 0; i < model->depth; i++) {
        assert_string_equal(stack[i]->lines[0].function->name, fixture->names[model->functions[i]]);
        assert_string_equal(stack[i]->binary->path, fixture->binaries[model->functions[i] % 2]->path);
        assert_int_equal(stack[i]->address, model->functions[i] * 16 + 1);
    }
}

static void expect_samples(struct fixture *fixture, size_t first, size_t last)
{
    CLEANUP(catalog_closep) struct catalog *catalog = NULL;
    CLEANUP(cursor_closep) struct cursor *cursor = NULL;
    const struct model_sample *models = fixture->samples.items;
    struct selection selection = {.since = models[first].time, .until = models[last].time + 1};
    const struct sample *sample;

    assert_int_equal(catalog_open(fixture->folder, &catalog, &fixture->error), 0);
    assert_int_equal(cursor_open(catalog, &selection, (struct needs){.detail = DETAIL_PROFILE}, NULL, &cursor,
                                 &fixture->error),
                     0);
    for (size_t i = first; i <= last; i++)
        expect_sample(fixture, cursor, &models[i]);
    assert_int_equal(cursor_next(cursor, &sample, &fixture->error), 0);
}

static void what_is_stored_is_what_is_read_across_any_boundaries(void **state)
{
    struct fixture *fixture = *state;

    start_recorder(fixture);
    for (int stretch = 0; stretch < 80; stretch++) {
        for (uint64_t left = stretch == 40 ? 40000 : pick(fixture, 1 << pick(fixture, 9)); left > 0; left--)
            record(fixture, random_sample(fixture, (uint32_t)pick(fixture, HEAP)));
        interrupt(fixture);

        /* This reads segments while they are open, or being sealed. */
        if (stretch % 4 == 3 && fixture->samples.count > 0) {
            size_t last = fixture->samples.count - 1, first = last - pick(fixture, MIN(last + 1, 500));

            recorder_flush(fixture->recorder);
            recorder_settle(fixture->recorder, INT64_MAX);
            expect_samples(fixture, first, first + pick(fixture, last - first + 1));
        }
    }
    stop_recorder(fixture);
    expect_samples(fixture, 0, fixture->samples.count - 1);
}

static void expect_waits(struct fixture *fixture, struct catalog *catalog, int64_t since, int64_t until)
{
    CLEANUP(cursor_closep) struct cursor *cursor = NULL;
    struct selection selection = {.since = since, .until = until};
    const struct sample *sample;
    int64_t left = 0;

    VECTOR_FOREACH(model, &fixture->samples)
        left += MAX(MIN(model->time + 1, until) - MAX(model->time + 1 - (int64_t)model->weight, since), 0);
    assert_int_equal(cursor_open(catalog, &selection, (struct needs){0}, NULL, &cursor, &fixture->error), 0);
    assert_int_equal(cursor_survey(cursor)->events[0]->weight, left);
    while (cursor_next(cursor, &sample, &fixture->error) > 0) {
        assert_true(sample->time < until && sample->time + 1 - sample->duration >= since);
        left -= (int64_t)sample->weight;
    }
    assert_int_equal(left, 0);
}

static void a_window_has_its_part_of_each_wait_across_any_boundaries(void **state)
{
    CLEANUP(catalog_closep) struct catalog *catalog = NULL;
    struct fixture *fixture = *state;

    start_recorder(fixture);
    for (int i = 1; i <= 2000; i++) {
        struct model_sample sample = random_sample(fixture, OFF_CPU);

        sample.weight = 1 + pick(fixture, UINT64_C(1) << pick(fixture, 32));
        record(fixture, sample);
        if (i % 100 == 0)
            interrupt(fixture);
    }
    stop_recorder(fixture);
    assert_int_equal(catalog_open(fixture->folder, &catalog, &fixture->error), 0);
    for (int i = 0; i < 40; i++) {
        int64_t time = fixture->samples.items[pick(fixture, fixture->samples.count)].time;

        expect_waits(fixture, catalog, time - (int64_t)pick(fixture, SECOND),
                     time + 1 + (int64_t)pick(fixture, SECOND));
    }
}

static void *hold_in_pool(void *buffer)
{
    memory_pool_join();
    buffer_reserve(buffer, 64 * MIB);
    return NULL;
}

static void *release_in_pool(void *buffer)
{
    memory_pool_join();
    buffer_free(buffer);
    return NULL;
}

static void on_another_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;

    assert_int_equal(pthread_create(&thread, NULL, run, argument), 0);
    pthread_join(thread, NULL);
}

/* The result of a query that may have 64 MiB, and takes so many bytes once its cursor is open. */
static int query_that_takes(struct fixture *fixture, size_t bytes)
{
    CLEANUP(catalog_closep) struct catalog *catalog = NULL;
    CLEANUP(cursor_closep) struct cursor *cursor = NULL;
    CLEANUP(buffer_free) struct buffer held = {0};
    const struct sample *sample;

    assert_int_equal(catalog_open(fixture->folder, &catalog, &fixture->error), 0);
    assert_int_equal(cursor_open(catalog, &SELECTION_DEFAULT, (struct needs){.detail = DETAIL_PROFILE},
                                 &(struct cursor_limits){.memory = 64 * MIB}, &cursor, &fixture->error),
                     0);
    buffer_reserve(&held, bytes);
    return cursor_next(cursor, &sample, &fixture->error);
}

static void queries_share_their_memory_and_small_ones_are_spared(void **state)
{
    struct fixture *fixture = *state;
    struct buffer others = {0};

    start_recorder(fixture);
    record(fixture, random_sample(fixture, 0));
    stop_recorder(fixture);

    memory_pool_join();
    assert_int_equal(query_that_takes(fixture, 80 * MIB), -E2BIG);
    assert_int_equal(query_that_takes(fixture, 20 * MIB), 1);
    on_another_thread(hold_in_pool, &others);
    assert_int_equal(query_that_takes(fixture, 20 * MIB), -E2BIG);
    assert_int_equal(query_that_takes(fixture, MIB), 1);
    on_another_thread(release_in_pool, &others);
    assert_int_equal(query_that_takes(fixture, 20 * MIB), 1);
    memory_pool_leave();
}

struct totals {
    uint64_t rows[EVENTS], count[EVENTS], weight[EVENTS];
    uint64_t by_pid[EVENTS][PROCESSES + 1]; /* weights */
    uint64_t live, live_blocks;             /* heap bytes at the end, and a checksum of the blocks */
};

static void add_row(struct totals *totals, size_t event, int64_t pid, const uint64_t *row)
{
    uint64_t sign = row[SAMPLE_ACTION] == SAMPLE_FREED ? UINT64_MAX : 1;

    totals->rows[event]++;
    if (event == HEAP) {
        totals->live += sign * row[SAMPLE_WEIGHT];
        totals->live_blocks += sign * hash_u64(row[SAMPLE_BLOCK]) * row[SAMPLE_COUNT];
    }
    if (row[SAMPLE_ACTION] == SAMPLE_TAKEN) {
        totals->count[event] += row[SAMPLE_COUNT];
        totals->weight[event] += row[SAMPLE_WEIGHT];
        totals->by_pid[event][pid] += row[SAMPLE_WEIGHT];
    }
}

static struct totals totals_of(const struct segment *segment)
{
    CLEANUP(block_codec_free) struct block_codec codec = {0};
    CLEANUP(rows_free) struct rows rows = {.kind = BLOCK_SAMPLES};
    struct totals totals = {0};
    uint64_t row[MAX_COLUMNS];

    assert_true(segment_is_consistent(segment));
    VECTOR_FOREACH(block, &segment->blocks)
        for (size_t i = 0; block->kind == BLOCK_SAMPLES && i < (size_t)block->row_count; i++) {
            size_t event = 0;

            assert_true(i > 0 || block_unpack(block, &codec, &rows));
            rows_get(&rows, i, row);
            while (event < HEAP &&
                   !text_equal(events[event].name, segment->events.items[row[SAMPLE_EVENT] - 1].name))
                event++;
            add_row(&totals, event,
                    segment->processes.items[segment->threads.items[row[SAMPLE_THREAD] - 1].process - 1].pid,
                    row);
        }
    return totals;
}

static void load_only_segment(struct fixture *fixture, struct segment *ret)
{
    CLEANUP(folder_listing_free) struct folder_listing listing = {0};

    assert_int_equal(folder_list(fixture->folder, &listing, &fixture->error), 0);
    assert_int_equal(listing.segments.count, 1);
    assert_int_equal(segment_load(listing.segments.items[0].stem, &WHOLE_SEGMENT, ret, &fixture->error), 0);
}

static void thinning_keeps_totals_exact_and_drops_what_is_unused(void **state)
{
    struct fixture *fixture = *state;
    CLEANUP(segment_free) struct segment segment = {0};

    start_recorder(fixture);
    for (int i = 0; i < 40000; i++)
        record(fixture, random_sample(fixture, i % 1000 == 0 ? RARE : (uint32_t)pick(fixture, RARE)));
    stop_recorder(fixture);
    load_only_segment(fixture, &segment);

    struct totals whole = totals_of(&segment), thin = whole;
    for (int level = 1; level <= 3; level++) {
        uint64_t most_rows = MAX(thin.rows[CPU_CLOCK] / 8, 128) + 1;

        assert_true(segment_thin(&segment));
        thin = totals_of(&segment);
        assert_int_equal(segment.info.thinning, level);
        assert_memory_equal(thin.count, whole.count, sizeof(whole.count));
        assert_memory_equal(thin.weight, whole.weight, sizeof(whole.weight));
        assert_in_range(thin.rows[CPU_CLOCK], most_rows - 4, most_rows);
        assert_int_equal(thin.rows[RARE], whole.rows[RARE]);

        uint64_t two_rows = 2 * whole.weight[CPU_CLOCK] / thin.rows[CPU_CLOCK];
        for (size_t program = 0; program < FUNCTIONS; program++) {
            uint64_t error = two_rows;

            for (size_t pid = program; pid <= PROCESSES; pid += FUNCTIONS)
                error += thin.by_pid[CPU_CLOCK][pid] - whole.by_pid[CPU_CLOCK][pid];
            assert_in_range(error, 0, 2 * two_rows);
        }
    }
    assert_in_range(segment.processes.count, 5, PROCESSES / 2);
    assert_int_equal(segment.threads.count, segment.processes.count);
}

/* Most of these processes have a sample or two, so each draw either drops or overstates them. */
static void thinning_is_fair_to_short_processes(void **state)
{
    struct fixture *fixture = *state;
    const int draws = 200;
    double ratios[RARE][PROCESSES + 1] = {0};
    struct totals whole = {0};

    start_recorder(fixture);
    for (int i = 0; i < 4000; i++)
        record(fixture, random_sample(fixture, (uint32_t)pick(fixture, RARE)));
    stop_recorder(fixture);
    for (int draw = 0; draw < draws; draw++) {
        CLEANUP(segment_free) struct segment segment = {0};

        load_only_segment(fixture, &segment);
        whole = totals_of(&segment);
        segment.info.sequence = draw;
        assert_true(segment_thin(&segment));

        struct totals thin = totals_of(&segment);
        for (size_t event = 0; event < RARE; event++)
            for (size_t pid = 5; pid <= PROCESSES; pid++)
                ratios[event][pid] +=
                    (double)thin.by_pid[event][pid] / (double)MAX(whole.by_pid[event][pid], 1) / draws;
    }
    for (size_t event = 0; event < RARE; event++) {
        double sum = 0, count = 0;

        for (size_t pid = 5; pid <= PROCESSES; pid++) {
            if (whole.by_pid[event][pid] == 0)
                continue;
            assert_true(ratios[event][pid] > 0.2 && ratios[event][pid] < 2.2);
            sum += ratios[event][pid];
            count++;
        }
        assert_true(fabs(sum / count - 1) < 0.05);
    }
}

static void thinning_keeps_live_heap_blocks_exactly(void **state)
{
    struct fixture *fixture = *state;
    CLEANUP(segment_free) struct segment segment = {0};
    VECTOR(struct model_sample) live = {0};

    start_recorder(fixture);
    for (uint64_t block = 1; block < 10000; block++) {
        struct model_sample sample = random_sample(fixture, HEAP);

        sample.block = block;
        sample.action = block < 100 ? SAMPLE_CARRIED : SAMPLE_TAKEN;
        record(fixture, sample);
        vector_push(&live, sample);
        if (live.count > 200) {
            struct model_sample *freed = &live.items[pick(fixture, live.count)];

            freed->action = SAMPLE_FREED;
            record(fixture, *freed);
            *freed = live.items[--live.count];
        }
    }
    stop_recorder(fixture);
    vector_free(&live);
    load_only_segment(fixture, &segment);

    struct totals whole = totals_of(&segment);
    assert_true(segment_thin(&segment) && segment_thin(&segment));

    struct totals thin = totals_of(&segment);
    assert_true(thin.rows[HEAP] < whole.rows[HEAP] / 10);
    assert_int_equal(thin.live, whole.live);
    assert_int_equal(thin.live_blocks, whole.live_blocks);
    assert_int_equal(thin.count[HEAP], whole.count[HEAP]);
    assert_int_equal(thin.weight[HEAP], whole.weight[HEAP]);
}

static void a_flood_of_names_is_shed_and_counted(void **state)
{
    struct fixture *fixture = *state;
    CLEANUP(segment_free) struct segment rows = {0};
    CLEANUP(naming_requests_free) struct naming_requests requests = {0};
    struct symbolizer *symbolizer = symbolizer_create(&(struct symbolizer_options){0});
    struct namer *namer = namer_create();
    const uint32_t length = 4000, count = 5 * NAMER_MEMORY / length;
    int64_t named = 0;

    for (uint32_t location = 1; location <= count; location++) {
        AUTO_FREE char *name = xasprintf("%0*u", (int)length, location);
        struct code_label label = code_label_of(name, 0, 0);

        naming_requests_add(&requests, location,
                            &(struct frame){fixture->binaries[0], location, .label = &label});
    }
    namer_name(namer, symbolizer, &requests, &rows);
    VECTOR_FOREACH(block, &rows.blocks)
        named += block->kind == BLOCK_LINES ? block->row_count : 0;
    assert_in_range(namer_memory(namer), 4 * NAMER_MEMORY, 4 * NAMER_MEMORY + 2 * MIB);
    assert_int_equal(rows.problems.count, 1);
    assert_string_equal(rows.problems.items[0].name, "naming-overload");
    assert_int_equal(rows.problems.items[0].count + named, count);
    namer_destroy(namer);
    symbolizer_destroy(symbolizer);
}

static void only_the_heap_has_actions(void **state)
{
    CLEANUP(segment_free) struct segment segment = {0};
    CLEANUP(rows_free) struct rows rows = {.kind = BLOCK_SAMPLES};

    (void)state;
    vector_push(&segment.events, (struct event_row){1, "heap", EVENT_HEAP, UNIT_BYTES});
    vector_push(&segment.threads, (struct thread_row){1, 1, 1, "", 0});
    rows_add(&rows, (uint64_t[MAX_COLUMNS]){
                        [SAMPLE_EVENT] = 1, [SAMPLE_THREAD] = 1, [SAMPLE_ACTION] = SAMPLE_WATCHED});
    assert_true(segment_has_sample_references(&segment, &rows));
    segment.events.items[0].kind = EVENT_COUNTER;
    assert_false(segment_has_sample_references(&segment, &rows));
}

int main(void)
{
#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(what_is_stored_is_what_is_read_across_any_boundaries),
        TEST(a_window_has_its_part_of_each_wait_across_any_boundaries),
        TEST(queries_share_their_memory_and_small_ones_are_spared),
        TEST(thinning_keeps_totals_exact_and_drops_what_is_unused),
        TEST(thinning_is_fair_to_short_processes),
        TEST(thinning_keeps_live_heap_blocks_exactly),
        TEST(only_the_heap_has_actions),
        TEST(a_flood_of_names_is_shed_and_counted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
