/* A cursor on the fleet store. The server does the adding up, and the cursor reads its sums from memory. A
 * window belongs to a selection if its start does.
 *
 * It first asks which daemons are behind the selection (recorders.h). From that follow the coverage
 * (fleet_coverage.h) and what was sampled twice (doubles.h), which both amend the question for the sums. */
#pragma once

#include "fleet/endpoint.h"
#include "query/cursor.h"

struct fleet_request {
    const struct selection *selection;
    struct needs needs;
    struct cursor_limits limits;
};

/* As cursor_open(). Fails unless every shard has answered. */
int fleet_cursor_open(const struct endpoint *endpoint, const struct fleet_request *request,
                      struct cursor **ret, struct error *error);
