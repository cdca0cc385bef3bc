/* Exports of data that live sampling does not make: thinned, weighed by time off the CPU, or with no clock.
 * Most tests record ten samples that stand for three each, in a real store. */
#include <setjmp.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/hash.h"
#include "export/eventlog/ghc_log.h"
#include "export/format.h"
#include "ingest/recorder.h"
#include "remove_folder.h"
#include "segment/catalog.h"

enum {
    SAMPLES = 10,
    SCATTERED_SAMPLES = 200000,
    COUNT = 3,
    WEIGHT = 3000200 /* which COUNT does not divide */
};

struct fixture {
    char folder[32];
    enum address_kind address_kind;
    uint64_t scatter; /* if not 0, there are SCATTERED_SAMPLES at addresses under this mask */
    struct buffer side_file, result, notes;
    struct error error;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = NEW(struct fixture);

    fixture->address_kind = ADDRESS_RUN_TIME;
    snprintf(fixture->folder, sizeof(fixture->folder), "/tmp/perfconv-XXXXXX");
    return mkdtemp(fixture->folder) ? 0 : -1;
}

static int tear_down(void **state)
{
    AUTO_FREE struct fixture *fixture = *state;

    buffer_free(&fixture->side_file);
    buffer_free(&fixture->result);
    buffer_free(&fixture->notes);
    return remove_folder(fixture->folder);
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
    struct binary *binary = binary_create("/bin/app", fixture->address_kind, PROBLEM_NONE);
    struct code_label leaf = code_label_of("[u8; 4]::hash", 0x10, 0x20), caller = code_label_of("main", 0, 0);
    struct frame frames[] = {{binary, 0x20, .label = &leaf}, {binary, 0x10, .label = &caller}};
    struct recorder *recorder;

    assert_int_equal(recorder_create(&options, &recorder, &fixture->error), 0);
    struct trace_sink sink = recorder_sink(recorder);
    for (int i = 0; i < (fixture->scatter ? SCATTERED_SAMPLES : SAMPLES); i++) {
        if (fixture->scatter)
            frames[0].address = hash_u64((uint64_t)i % 4999) & fixture->scatter;
        sink.trace(sink.context, &(struct trace){.time = HOUR + i * SECOND,
                                                 .event = &event,
                                                 .process = &process,
                                                 .thread = &thread,
                                                 .count = COUNT,
                                                 .weight = WEIGHT,
                                                 .frames = frames,
                                                 .depth = 2});
    }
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
    assert_int_equal(cursor_open(catalog, &SELECTION_DEFAULT, (struct needs){.detail = DETAIL_PROFILE}, NULL,
                                 &cursor, &fixture->error),
                     0);

    int r = format_export(format,
                          &(struct export_request){
                              .cursor = cursor, .params = &params, .side_file = side_file, .output = &output},
                          &fixture->error);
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
    assert_int_equal(run_export(fixture, &heatmap_format), -ENODATA);
    assert_non_null(strstr(fixture->error.message, "needs the time of each sample"));
    assert_int_equal(fixture->result.size, 0);
    assert_int_equal(run_export(fixture, &heaptrack_format), 0);
}

static const char turbo_json[] =
    "{\"phases\":[{\"type\":\"disassembly\",\"data\":\"Instructions (size = 1)\\n0x20 0 c3 ret\\n\"}]}";

static void formats_by_address_count_the_samples_that_each_stands_for(void **state)
{
    struct fixture *fixture = *state;

    record(fixture, EVENT_COUNTER, true);
    assert_int_equal(run_export(fixture, &heatmap_format), 0);
    assert_non_null(strstr(buffer_text(&fixture->result), "<title>0x20: 30 samples (100.0%)</title>"));
    buffer_add_text(&fixture->side_file, turbo_json);
    assert_int_equal(run_export(fixture, &turbolizer_format), 0);
    assert_non_null(
        strstr(buffer_text(&fixture->result), "],\"eventCounts\":{\"cpu-clock\":{\"0x20\":30}}}"));
    assert_int_equal(run_export(fixture, &bolt_format), -ENODATA);
    assert_non_null(strstr(fixture->error.message, "link-time addresses"));
}

static void bolt_escapes_names_and_keeps_counts(void **state)
{
    struct fixture *fixture = *state;

    fixture->address_kind = ADDRESS_VIRTUAL;
    record(fixture, EVENT_COUNTER, false);
    assert_int_equal(run_export(fixture, &bolt_format), 0);
    assert_string_equal(buffer_text(&fixture->result), "no_lbr cpu-clock:\n1 [u8;\\ 4]::hash 10 30\n");
}

static void formats_by_address_refuse_samples_without_addresses(void **state)
{
    const struct format *formats[] = {&heatmap_format, &bolt_format, &turbolizer_format};
    struct fixture *fixture = *state;

    fixture->address_kind = ADDRESS_NONE;
    record(fixture, EVENT_COUNTER, true);
    buffer_add_text(&fixture->side_file, turbo_json);
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        assert_int_equal(run_export(fixture, formats[i]), -ENODATA);
        assert_non_null(strstr(fixture->error.message, "needs the address of each sample"));
    }
}

static void check_scattered_heatmap(struct fixture *fixture, uint64_t scatter, size_t least_size)
{
    fixture->scatter = scatter;
    record(fixture, EVENT_COUNTER, true);
    assert_int_equal(run_export(fixture, &heatmap_format), 0);
    assert_in_range(fixture->result.size, least_size, 1000000);
    assert_non_null(strstr(buffer_text(&fixture->result), ">600000 samples of cpu-clock"));
    assert_null(strstr(buffer_text(&fixture->result), "beyond the axes"));
}

static void a_heatmap_with_every_cell_filled_stays_small(void **state)
{
    check_scattered_heatmap(*state, 0xffffff, 200000);
}

static void a_heatmap_holds_addresses_of_all_64_bits(void **state)
{
    check_scattered_heatmap(*state, UINT64_MAX, 100000);
}

static void a_heatmap_skips_the_gaps_between_mappings(void **state)
{
    struct fixture *fixture = *state;

    check_scattered_heatmap(fixture, 0x300000000fff, 100000);
    assert_non_null(strstr(buffer_text(&fixture->result), ">Samples in 128 B<"));
}

static void sqlite_keeps_counts_and_makes_up_no_times(void **state)
{
    struct fixture *fixture = *state;
    struct buffer *file = &fixture->result;
    sqlite3_stmt *query;
    sqlite3 *database;

    record(fixture, EVENT_COUNTER, false);
    assert_int_equal(run_export(fixture, &sqlite_format), 0);
    assert_int_equal(sqlite3_open(":memory:", &database), SQLITE_OK);
    assert_int_equal(sqlite3_deserialize(database, "main", file->data, file->size, file->size, 0), SQLITE_OK);
    sqlite3_prepare_v2(database, "SELECT self, (SELECT count(time) FROM samples) FROM top_functions", -1,
                       &query, NULL);
    assert_int_equal(sqlite3_step(query), SQLITE_ROW);
    assert_int_equal(sqlite3_column_int(query, 0), SAMPLES * COUNT);
    assert_int_equal(sqlite3_column_int(query, 1), 0);
    sqlite3_finalize(query);
    sqlite3_close(database);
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
        TEST(formats_by_address_count_the_samples_that_each_stands_for),
        TEST(bolt_escapes_names_and_keeps_counts),
        TEST(formats_by_address_refuse_samples_without_addresses),
        TEST(a_heatmap_with_every_cell_filled_stays_small),
        TEST(a_heatmap_holds_addresses_of_all_64_bits),
        TEST(a_heatmap_skips_the_gaps_between_mappings),
        TEST(sqlite_keeps_counts_and_makes_up_no_times),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
