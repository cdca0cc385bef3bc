/* A reply of /v1/explain, in words. */
#pragma once

#include <jansson.h>

#include "client/table.h"

void episode_render(const json_t *reply, const json_t *episode, const struct screen *screen,
                    struct buffer *out);

/* What follows the episodes: costs that moved, programs that were left out, and how small a change would
 * show. */
void episodes_render_remarks(const json_t *reply, const struct screen *screen, struct buffer *out);
