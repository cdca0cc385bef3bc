/* The fleet store's sums, as a cursor reads them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/hash.h"
#include "fleet/answer.h"
#include "fleet/encoder.h"
#include "fleet/row_binary.h"
#include "fleet/stack_builder.h"
#include "query/cursor.h"

/* A row of fleet_sql_groups(), for a host whose label version has its name. */
static void add_heap_group(struct buffer *rows, const char *host, uint64_t bytes)
{
    row_add_number(rows, bytes, 8);
    buffer_add_varint(rows, 1);
    row_add_text(rows, "version");
    buffer_add_varint(rows, 1);
    row_add_text(rows, host);
    row_add_text(rows, "heap");
    row_add_number(rows, EVENT_HEAP, 1);
    row_add_number(rows, UNIT_BYTES, 1);
    row_add_text(rows, "thread");
    row_add_text(rows, "process");
    row_add_number(rows, 7, 4);
    for (int column = 0; column < 5; column++) /* from executable to container */
        row_add_text(rows, host);
    row_add_number(rows, 1000, 4);
    row_add_number(rows, 1010, 4);
    row_add_number(rows, 10, 4);
    row_add_number(rows, 4, 8);
    row_add_number(rows, bytes, 8);
}

static void allocations_of_hosts_with_different_labels_all_count(void **state)
{
    CLEANUP(buffer_free) struct buffer rows = {0};
    CLEANUP(answer_free) struct answer answer = {0};
    CLEANUP(cursor_closep) struct cursor *cursor = NULL;
    const struct sample *sample;
    segment_list segments;
    struct error error;
    uint64_t bytes = 0;

    (void)state;
    add_heap_group(&rows, "a", 4000);
    add_heap_group(&rows, "b", 800);

    struct reader reader = reader_of(rows.data, rows.size);
    assert_true(answer_add_groups(&answer, &reader));
    CLEANUP(stack_builder_destroyp) struct stack_builder *builder = stack_builder_create(answer.segment);
    uint32_t stack = stack_builder_unknown(builder);
    VECTOR_FOREACH(group, &answer.groups)
        answer_add_sum(&answer, group, stack, group->count, group->weight);
    stack_builder_finish(builder);
    assert_true(answer_finish(&answer, &segments));
    assert_int_equal(cursor_open_segments("fleet", &segments, &SELECTION_DEFAULT, NULL, &cursor, &error), 0);
    while (cursor_next(cursor, &sample, &error) > 0) {
        assert_string_equal(params_get(&sample->thread->labels->others, "version"),
                            sample->thread->process->host);
        bytes += sample->weight;
    }
    assert_int_equal(bytes, 4800);
}

/* A row of the table frames after its id, for a function named run. */
static void add_script_frame(struct buffer *row, enum code_kind kind, const char *file)
{
    row_add_text(row, "[jit]");
    row_add_text(row, "");
    row_add_number(row, ADDRESS_RUN_TIME, 1);
    row_add_number(row, false, 1);
    for (int column = 0; column < 3; column++) /* the address, and the function's start and size */
        row_add_number(row, 0, 8);
    row_add_number(row, (uint32_t)kind << 24, 4);
    buffer_add_varint(row, 1);
    row_add_text(row, "run");
    buffer_add_varint(row, 1);
    row_add_text(row, "");
    for (int place = 0; place < 2; place++) { /* where it is declared, and where it is now */
        buffer_add_varint(row, 1);
        row_add_text(row, file);
        buffer_add_varint(row, 1);
        row_add_number(row, 7, 4);
    }
}

static void frames_keep_their_kind_and_file_in_both_directions(void **state)
{
    static const struct {
        enum code_kind kind;
        const char *file;
    } calls[] = {{CODE_PYTHON, "a.py"}, {CODE_PYTHON, "b.py"}, {CODE_RUBY, "b.py"}, {CODE_NATIVE, "b.py"}};
    CLEANUP(buffer_free) struct buffer groups = {0}, stacks = {0}, frames = {0};
    CLEANUP(answer_free) struct answer answer = {0};
    CLEANUP(cursor_closep) struct cursor *cursor = NULL;
    CLEANUP(encoded_rows_free) struct encoded_rows shipped = {0};
    CLEANUP(sent_ids_free) struct sent_ids sent = {0};
    const struct location *const *stack;
    const struct sample *sample;
    segment_list segments;
    struct error error;

    (void)state;
    add_heap_group(&groups, "a", 4000);
    row_add_number(&stacks, 1, 8);
    buffer_add_varint(&stacks, ARRAY_SIZE(calls));
    for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
        row_add_number(&stacks, i + 1, 8);
        row_add_number(&frames, i + 1, 8);
        add_script_frame(&frames, calls[i].kind, calls[i].file);
    }

    struct reader group_rows = reader_of(groups.data, groups.size),
                  stack_rows = reader_of(stacks.data, stacks.size),
                  frame_rows = reader_of(frames.data, frames.size);
    assert_true(answer_add_groups(&answer, &group_rows));
    CLEANUP(stack_builder_destroyp)
    struct stack_builder *builder = stack_builder_create(answer.segment);
    assert_true(stack_builder_add_stacks(builder, &stack_rows) &&
                stack_builder_add_frames(builder, &frame_rows));
    answer_add_sum(&answer, answer.groups.items, stack_builder_find(builder, 1), 4, 4000);
    assert_int_equal(stack_builder_finish(builder), 0);
    assert_true(answer_finish(&answer, &segments));
    assert_int_equal(cursor_open_segments("fleet", &segments, &SELECTION_DEFAULT, NULL, &cursor, &error), 0);

    assert_int_equal(cursor_next(cursor, &sample, &error), 1);
    assert_int_equal(cursor_stack(cursor, &stack), ARRAY_SIZE(calls));
    for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
        const struct function *function = stack[ARRAY_SIZE(calls) - 1 - i]->lines[0].function;

        assert_int_equal(function->kind, calls[i].kind);
        assert_string_equal(function->file, calls[i].file);
        assert_int_equal(function->local, 0);
    }

    cursor_rewind(cursor);
    assert_int_equal(
        encoder_encode(&(struct outbox_batch){.cursor = cursor, .window = HOUR}, &sent, &shipped, &error), 0);
    for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
        CLEANUP(buffer_free) struct buffer row = {0};

        add_script_frame(&row, calls[i].kind, calls[i].file);

        const uint8_t *found = memmem(shipped.frames.data, shipped.frames.size, row.data, row.size);
        assert_non_null(found);
        assert_memory_equal(found - 8, &(uint64_t){hash_bytes(row.data, row.size, 0)}, 8);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allocations_of_hosts_with_different_labels_all_count),
        cmocka_unit_test(frames_keep_their_kind_and_file_in_both_directions),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
