/* Pruning, which only selections of millions of boxes would reach through an export. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "export/flamegraph/flame_tree.h"

enum {
    NODES = 2000,
    KEPT = 100,
};

/* A random tree. Each node has a place of its own, beyond any that pruning adds, to know it by. */
static void grow(struct flame_tree *tree)
{
    unsigned seed = 1;

    vector_at(&tree->nodes, 0);
    for (uint32_t node = 1; node <= NODES; node++) {
        uint32_t parent = (uint32_t)rand_r(&seed) % node;
        uint64_t base = (uint64_t)rand_r(&seed) % 1000, current = (uint64_t)rand_r(&seed) % 1000;

        vector_push(&tree->nodes, (struct flame_node){parent, NODES + node, {base, current}, base + current});
    }
    for (size_t node = NODES; node > 0; node--)
        tree->nodes.items[tree->nodes.items[node].parent].total += tree->nodes.items[node].total;
}

static void pruning_keeps_the_costliest_nodes_with_their_totals(void **state)
{
    CLEANUP(flame_tree_free) struct flame_tree whole = FLAME_TREE, tree = FLAME_TREE;
    CLEANUP(u64_vector_free) u64_vector sums = {0};
    size_t kept = 0;

    (void)state;
    grow(&whole);
    grow(&tree);
    assert_int_equal(flame_tree_prune(&tree, NODES), 0);
    assert_int_equal(flame_tree_prune(&tree, KEPT), NODES - KEPT);

    for (size_t i = tree.nodes.count - 1; i > 0; i--) {
        const struct flame_node *node = &tree.nodes.items[i];
        uint64_t sum = *vector_at(&sums, i) + node->self[SIDE_BASE] + node->self[SIDE_CURRENT];

        assert_true(node->parent < i);
        assert_int_equal(sum, node->total);
        *vector_at(&sums, node->parent) += sum;
        if (node->place > NODES) {
            assert_int_equal(sum, whole.nodes.items[node->place - NODES].total);
            kept++;
        }
    }
    assert_int_equal(kept, KEPT);
    assert_int_equal(*vector_at(&sums, 0), whole.nodes.items[0].total);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(pruning_keeps_the_costliest_nodes_with_their_totals)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
