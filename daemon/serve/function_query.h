/* What the routes about one function have in common: the parameter function, and the start of the reply. */
#pragma once

#include "query/analyze/function_choice.h"
#include "serve/route.h"

struct function_query {
    const struct stored_event *event;
    struct cost_tree tree;
    struct function_choice choice;
};

/* Reads the selection into a tree by function or by line, and finds the function in it. Start with a zeroed
 * one, and free it either way. */
int function_query_read(struct function_query *asked, struct query *query, enum grouping_kind by,
                        struct error *error);
void function_query_free(struct function_query *asked);

/* The span, the function and its costs. */
json_t *function_query_describe(const struct function_query *asked, struct query *query);

/* A function's names, and where it is. */
json_t *json_function(const struct function *function);
