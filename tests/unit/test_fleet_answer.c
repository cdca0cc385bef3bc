/* The fleet store's sums, as a cursor reads them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "fleet/answer.h"
#include "fleet/clickhouse.h"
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
    VECTOR_FOREACH(group, &answer.groups) {
        CLEANUP(stack_builder_destroyp)
        struct stack_builder *builder = stack_builder_create(answer.parts.items[group->part].segment);

        answer_add_sum(&answer, group, stack_builder_unknown(builder), group->count, group->weight);
        stack_builder_finish(builder);
    }
    assert_true(answer_finish(&answer, &segments));
    assert_int_equal(cursor_open_segments("fleet", &segments, &SELECTION_DEFAULT, NULL, &cursor, &error), 0);
    while (cursor_next(cursor, &sample, &error) > 0)
        bytes += sample->weight;
    assert_int_equal(bytes, 4800);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allocations_of_hosts_with_different_labels_all_count),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
