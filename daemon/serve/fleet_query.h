/* Answers a route from the fleet store, which must be told what the route will look at. */
#pragma once

#include "serve/route.h"

/* As cursor_open(), for a selection with fleet. Fails with -EINVAL if the route needs what the fleet store
 * does not keep. */
int fleet_query_open(const struct query *query, const struct selection *selection, struct cursor **ret,
                     struct error *error);
