/* Exports of data that live sampling does not make: thinned, weighed by time off the CPU, or with no clock.
 * Each test records ten samples that stand for three each, in a real store. */
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/clock.h"
#include "export/format.h"
#include "export/ghc_log.h"
#include "store/catalog.h"
#include "store/recorder.h"

enum {
    SAMPLES = 10,
    COUNT = 3,
    WEIGHT = 3000200 /* which COUNT does not divide */
};

struct fixture {
    char folder[32];
    struct buffer side_file, result, notes;
    struct error error;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = NEW(struct fixture);

    snprintf(fixture->folder, sizeof(fixture->folder), "/tmp/perfconv-XXXXXX");
    return mkdtemp(fixture->folder) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int tear_down(void **state)
{
    AUTO_FREE struct fixture *fixture = *state;

    buffer_free(&fixture->side_file);
    buffer_free(&fixture->result);
    buffer_free(&fixture->notes);
    return nftw(fixture->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void record(struct fixture *fixture, enum event_kind kind, bool has_times)
{
    const struct event_type event = {kind == EVENT_OFF_CPU ? "off-cpu" : "cpu-clock", kind, UNIT_NANOSECONDS};
    const struct recorder_options options = {
        .folder = fixture->folder,
        .title = "test",
        .host = "host",
        .labels = &(param_list){0},
        .has_times = has_times,
        .patient = true,
        .time_unit = 1,
    };
    const struct process_facts process = {.serial = 1, .pid = 7, .name = "app"};
    const struct thread_facts thread = {.serial = 2, .tid = 7, .name = "app"};
    struct binary *binary = binary_create("/bin/app", ADDRESS_RUN_TIME, PROBLEM_NONE);
    struct code_label leaf = code_label_of("[u8; 4]::hash", 0, 0), caller = code_label_of("main", 0, 0);
    const struct frame frames[] = {{binary, 0x20, &leaf}, {binary, 0x10, &caller}};
    struct recorder *recorder;

    assert_int_equal(recorder_create(&options, &recorder, &fixture->error), 0);
    struct trace_sink sink = recorder_sink(recorder);
    for (int i = 0; i < SAMPLES; i++)
        sink.trace(sink.context, &(struct trace){.time = HOUR + i * SECOND,
                                                 .event = &event,
                                                 .process = &process,
                                                 .thread = &thread,
                                                 .count = COUNT,
                                                 .weight = WEIGHT,
                                                 .frames = frames,
                                                 .depth = 2});
    assert_int_equal(recorder_destroy(recorder), 0);
    binary_release(binary);
}

static int collect(void *buffer, const void *data, size_t size)
{
    buffer_add(buffer, data, size);
    return 0;
}

static int run_export(struct fixture *fixture, const struct format *format)
{
    CLEANUP(catalog_closep) struct catalog *catalog = NULL;
    CLEANUP(cursor_closep) struct cursor *cursor = NULL;
    CLEANUP(params_free) param_list params = {0};
    struct output output = {.deliver = collect, .context = &fixture->result};
    const struct buffer *side_file = fixture->side_file.size > 0 ? &fixture->side_file : NULL;

    params_add(&params, "comm", "app");
    assert_int_equal(catalog_open(fixture->folder, &catalog, &fixture->error), 0);
    assert_int_equal(cursor_open(catalog, &SELECTION_DEFAULT, NULL, &cursor, &fixture->error), 0);

    int r =
        format_export(format, &(struct export_request){cursor, &params, side_file, &output}, &fixture->error);
    VECTOR_FOREACH(note, cursor_notes(cursor))
        buffer_add_text(&fixture->notes, *note);
    buffer_free(&output.buffer);
    return r;
}

static void folded_counts_the_samples_that_each_stands_for(void **state)
{
    struct fixture *fixture = *state;

    record(fixture, EVENT_COUNTER, true);
    assert_int_equal(run_export(fixture, &folded_format), 0);
    assert_string_equal(buffer_text(&fixture->result), "app;main;[u8_ 4]::hash 30\n");
}

static void folded_gives_time_off_the_cpu_in_microseconds(void **state)
{
    struct fixture *fixture = *state;

    record(fixture, EVENT_OFF_CPU, true);
    assert_int_equal(run_export(fixture, &folded_format), 0);
    assert_string_equal(buffer_text(&fixture->result), "app;main;[u8_ 4]::hash 30002\n");
}

static void heaptrack_keeps_both_the_count_and_the_weight(void **state)
{
    struct fixture *fixture = *state;
    CLEANUP(u64_vector_free) u64_vector sizes = {0};
    uint64_t calls = 0, total = 0;

    record(fixture, EVENT_COUNTER, true);
    assert_int_equal(run_export(fixture, &heaptrack_format), 0);
    for (char *rest = buffer_text(&fixture->result), *line; (line = strsep(&rest, "\n"));) {
        if (*line == 'a')
            vector_push(&sizes, strtoull(line + 1, NULL, 16));
        if (*line == '+') {
            calls++;
            total += *vector_at(&sizes, strtoull(line + 1, NULL, 16));
        }
    }
    assert_int_equal(calls, SAMPLES * COUNT);
    assert_int_equal(total, SAMPLES * WEIGHT);
}

static void without_a_wall_clock_the_program_starts_at_the_first_sample(void **state)
{
    struct fixture *fixture = *state;
    CLEANUP(ghc_log_free) struct ghc_log merged = {0};
    struct buffer *program = &fixture->side_file;

    buffer_add_text(program, "hdrbhetb");
    assert_int_equal(ghc_declare_events(&merged, program, &fixture->error), 0);
    buffer_add_text(program, "hetehdredatb");
    GHC_ADD(program, GHC_WALL_CLOCK, 0, {1, 4}, {1800000000, 8}, {0, 4});
    buffer_add_big_endian(program, GHC_END, 2);

    record(fixture, EVENT_COUNTER, true);
    assert_int_equal(run_export(fixture, &eventlog_format), 0);
    assert_int_equal(ghc_log_parse(fixture->result.data, fixture->result.size, &merged, &fixture->error), 0);
    assert_int_equal(merged.last_time, (SAMPLES - 1) * SECOND);
    assert_non_null(strstr(buffer_text(&fixture->notes), "the first sample of app"));
}

static void formats_with_a_timeline_refuse_samples_without_times(void **state)
{
    struct fixture *fixture = *state;

    record(fixture, EVENT_COUNTER, false);
    assert_int_equal(run_export(fixture, &eventlog_format), -ENODATA);
    assert_int_equal(run_export(fixture, &perfetto_format), -ENODATA);
    assert_non_null(strstr(fixture->error.message, "needs the time of each sample"));
    assert_int_equal(fixture->result.size, 0);
    assert_int_equal(run_export(fixture, &heaptrack_format), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(folded_counts_the_samples_that_each_stands_for),
        TEST(folded_gives_time_off_the_cpu_in_microseconds),
        TEST(heaptrack_keeps_both_the_count_and_the_weight),
        TEST(without_a_wall_clock_the_program_starts_at_the_first_sample),
        TEST(formats_with_a_timeline_refuse_samples_without_times),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
