/* The command line that shows the evidence for an episode of /v1/explain: a diff, or else a top. */
#pragma once

#include <jansson.h>

#include "client/command.h"

/* Adds it to the episode, as the key "command". It keeps the source and the filters of arguments. */
void episode_add_command(const json_t *reply, json_t *episode, const struct arguments *arguments);
