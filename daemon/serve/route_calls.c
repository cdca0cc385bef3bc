/* /v1/calls: the callers and callees of one function.
 *
 * A sample counts once for each different caller or callee that its stack has, however often it has them, and
 * a function is neither to itself. So in a recursion the callers can add up to more than the total. */
#include "serve/function_query.h"
#include "serve/json_cost.h"

struct neighbour {
    const struct function *function;
    struct cost cost;
};

enum direction {
    CALLERS,
    CALLEES,
};

static int compare_neighbours(const void *left, const void *right)
{
    const struct neighbour *a = left, *b = right;

    return COMPARE(b->cost.weight, a->cost.weight) ?: strcmp(a->function->full_name, b->function->full_name);
}

/* A node is a call from its parent's function to its own. */
static void sum_calls(const struct function_query *asked, enum direction direction, cost_rows *ret)
{
    const struct call_tree *calls = &asked->tree.calls;
    const uint32_t *rows = asked->choice.row_of_subject.items, chosen = asked->choice.chosen;
    CLEANUP(u32_vector_free) u32_vector row_of_node = {0};

    vector_push(&row_of_node, chosen);
    for (uint32_t node = 1; node <= call_tree_count(calls); node++) {
        uint32_t parent = call_tree_parent(calls, node), callee = rows[call_tree_label(calls, node) - 1];
        uint32_t caller = parent > 0 ? rows[call_tree_label(calls, parent) - 1] : callee;
        uint32_t near = direction == CALLERS ? callee : caller, far = direction == CALLERS ? caller : callee;

        vector_push(&row_of_node, near == chosen ? far : chosen);
    }
    cost_tree_sum_nodes(&asked->tree, row_of_node.items, ret);
    *vector_at(ret, chosen) = (struct cost_row){0}; /* which took all other calls */
}

static json_t *list_neighbours(const struct function_query *asked, enum direction direction)
{
    CLEANUP(cost_rows_free) cost_rows costs = {0};
    VECTOR(struct neighbour) neighbours = {0};
    json_t *list = json_array();

    sum_calls(asked, direction, &costs);
    for (size_t row = 0; row < costs.count; row++)
        if (cost_is_any(&costs.items[row].total))
            vector_push(&neighbours,
                        (struct neighbour){asked->choice.functions.items[row], costs.items[row].total});
    vector_sort(&neighbours, compare_neighbours);
    VECTOR_FOREACH(neighbour, &neighbours) {
        json_t *object = json_function(neighbour->function);

        json_object_set_new(object, "cost", json_weight(asked->event, neighbour->cost.weight));
        json_object_set_new(object, "samples", json_count((uint64_t)neighbour->cost.samples));
        json_array_append_new(list, object);
    }
    vector_free(&neighbours);
    return list;
}

static int answer(struct query *query, struct error *error)
{
    CLEANUP(function_query_free) struct function_query asked = {0};
    int r = function_query_read(&asked, query, BY_FUNCTION, error);

    if (r < 0)
        return r;

    json_t *reply = function_query_describe(&asked, query);
    json_object_set_new(reply, "callers", list_neighbours(&asked, CALLERS));
    json_object_set_new(reply, "callees", list_neighbours(&asked, CALLEES));
    return json_write_costs(reply, &query->output, error);
}

const struct route route_calls = {
    .path = "/v1/calls",
    .params = (const char *const[]){"function", NULL},
    .takes_selection = true,
    .answer = answer,
};
