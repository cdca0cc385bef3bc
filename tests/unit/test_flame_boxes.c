/* Pruning, which only selections of millions of boxes would reach through an export. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "export/flamegraph/flame_boxes.h"

enum {
    NODES = 2000,
    KEPT = 100,
    OMITTED = NODES + 1,
};

/* Each node is labelled with its first number, to know it by. */
static uint32_t add_node(struct flame_boxes *boxes, uint32_t parent, uint64_t base, uint64_t current)
{
    uint32_t node = trie_child(&boxes->nodes, parent, trie_count(&boxes->nodes) + 1);

    *vector_at(&boxes->self[SIDE_BASE], node) = base;
    *vector_at(&boxes->self[SIDE_CURRENT], node) = current;
    return node;
}

static void the_nodes_that_are_kept_keep_their_totals(void **state)
{
    CLEANUP(flame_boxes_free) struct flame_boxes boxes = {0};
    CLEANUP(u64_vector_free) u64_vector before = {0}, after = {0};
    unsigned seed = 1;
    size_t kept = 0;

    (void)state;
    for (uint32_t node = 1; node <= NODES; node++) {
        uint32_t parent = (uint32_t)rand_r(&seed) % node;
        uint64_t base = (uint64_t)rand_r(&seed) % 1000;

        add_node(&boxes, parent, base, (uint64_t)rand_r(&seed) % 1000);
    }
    flame_boxes_sum(&boxes, &before);
    flame_boxes_prune(&boxes, KEPT, OMITTED);
    flame_boxes_sum(&boxes, &after);

    for (uint32_t node = 1; node <= trie_count(&boxes.nodes); node++) {
        uint32_t label = trie_node(&boxes.nodes, node).label;

        if (label != OMITTED) {
            assert_int_equal(after.items[node], before.items[label]);
            kept++;
        }
    }
    assert_int_equal(kept, KEPT);
    assert_int_equal(after.items[0], before.items[0]);
}

static void a_deep_stack_gives_way_to_shallow_ones_of_the_same_cost(void **state)
{
    CLEANUP(flame_boxes_free) struct flame_boxes boxes = {0};
    uint32_t deep = 0, shallow = 0;

    (void)state;
    for (uint32_t depth = 1; depth <= NODES - 10; depth++)
        deep = add_node(&boxes, deep, 0, depth == NODES - 10);
    for (uint32_t depth = 1; depth <= 10; depth++)
        shallow = add_node(&boxes, shallow, 0, depth == 10);
    flame_boxes_prune(&boxes, KEPT, OMITTED);

    assert_int_equal(trie_count(&boxes.nodes), KEPT + 1);
    assert_int_equal(trie_node(&boxes.nodes, KEPT + 1).label, shallow);
    assert_int_equal(flame_boxes_self(&boxes, SIDE_CURRENT, KEPT + 1), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_nodes_that_are_kept_keep_their_totals),
        cmocka_unit_test(a_deep_stack_gives_way_to_shallow_ones_of_the_same_cost)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
