/* The data of a flame graph, for the flamegraph format and for /v1/flamegraph. docs/api.md specifies it,
 * and client/web/profile.js reads it. It holds no '<', so it can stand inside an HTML script element. */
#pragma once

#include "export/format.h"

/* The cursors hold one event. base may be NULL; it is scaled as by diff, following the parameter per. */
int flame_json_write(struct cursor *cursor, struct cursor *base, const param_list *params,
                     struct output *output, struct error *error);
