/* The flame graph of a host on which one program has more distinct frames than any graph can hold. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "export/flamegraph/flame_tree.h"
#include "ingest/recorder.h"
#include "remove_folder.h"

enum {
    DEEP_SAMPLES = 2400,
    DEPTH = 4000,
};

/* Each sample of "deep" takes its own way through two functions. "rare" has one, in the middle of them. */
static void record(const char *folder)
{
    const struct event_type event = {"cpu-clock", EVENT_COUNTER, UNIT_NANOSECONDS};
    const struct recorder_options options = {.folder = folder,
                                             .title = "test",
                                             .host = "host",
                                             .labels = &(param_list){0},
                                             .patient = true,
                                             .time_unit = 1};
    const struct process_facts processes[] = {{.serial = 1, .pid = 1, .name = "deep"},
                                              {.serial = 2, .pid = 2, .name = "rare"}};
    const struct thread_facts threads[] = {{.serial = 3, .tid = 1, .name = "deep"},
                                           {.serial = 4, .tid = 2, .name = "rare"}};
    const struct code_label labels[] = {code_label_of("left", 0, 1), code_label_of("right", 1, 1),
                                        code_label_of("seldom", 2, 1)};
    struct binary *binary = binary_create("/bin/app", ADDRESS_RUN_TIME, PROBLEM_NONE);
    AUTO_FREE struct frame *frames = xcalloc(DEPTH, sizeof(*frames));
    struct recorder *recorder;
    struct error error;

    assert_int_equal(recorder_create(&options, &recorder, &error), 0);
    struct trace_sink sink = recorder_sink(recorder);
    for (uint64_t i = 0; i <= DEEP_SAMPLES; i++) {
        bool is_rare = i == DEEP_SAMPLES / 2;

        for (uint64_t level = 0; level < DEPTH; level++) {
            uint64_t function = is_rare && level == 0 ? 2 : hash_u64(hash_u64(i * DEPTH + level)) >> 63;

            frames[level] = (struct frame){binary, function, .label = &labels[function]};
        }
        sink.trace(sink.context, &(struct trace){.time = HOUR + (int64_t)i,
                                                 .event = &event,
                                                 .process = &processes[is_rare],
                                                 .thread = &threads[is_rare],
                                                 .count = 1,
                                                 .weight = MILLISECOND,
                                                 .frames = frames,
                                                 .depth = is_rare ? 30 : DEPTH});
    }
    assert_int_equal(recorder_destroy(recorder), 0);
    binary_release(binary);
}

static uint64_t cost_of(const struct flame_tree *tree, const u64_vector *totals, const char *name)
{
    uint64_t cost = 0;

    for (uint32_t node = 1; node < totals->count; node++) {
        uint32_t frame = tree->places.items[trie_node(&tree->boxes.nodes, node).label].frame;

        if (text_equal(string_table_text(&tree->strings, tree->frames.items[frame].name), name))
            cost += totals->items[node];
    }
    return cost;
}

static void very_deep_stacks_leave_room_for_a_rare_one_in_half_the_memory_of_a_query(void **state)
{
    CLEANUP(catalog_closep) struct catalog *catalog = NULL;
    CLEANUP(cursor_closep) struct cursor *cursor = NULL;
    CLEANUP(flame_tree_free) struct flame_tree tree = FLAME_TREE;
    CLEANUP(u64_vector_free) u64_vector totals = {0};
    struct needs needs = {.detail = DETAIL_PROFILE, .sums = true};
    struct error error;

    record(*state);
    assert_int_equal(catalog_open(*state, &catalog, &error), 0);
    assert_int_equal(cursor_open(catalog, &SELECTION_DEFAULT, needs,
                                 &(struct cursor_limits){.memory = 512 * MIB}, &cursor, &error),
                     0);
    cursor_keep_main_event(cursor);
    assert_int_equal(flame_tree_read(&tree, cursor, NULL, &error), 0);
    flame_boxes_sum(&tree.boxes, &totals);

    assert_true(tree.is_pruned);
    assert_int_equal(cost_of(&tree, &totals, "deep"), DEEP_SAMPLES * MILLISECOND);
    assert_int_equal(cost_of(&tree, &totals, "seldom"), MILLISECOND);
}

int main(void)
{
    char folder[] = "/tmp/perfconv-XXXXXX";
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(very_deep_stacks_leave_room_for_a_rare_one_in_half_the_memory_of_a_query,
                                  folder),
    };

    if (!mkdtemp(folder))
        return 1;

    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    return remove_folder(folder) < 0 || failed;
}
