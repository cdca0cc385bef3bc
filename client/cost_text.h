/* The costs and the functions in a reply of /v1/top, /v1/diff and the like, in words and units. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/json_field.h"
#include "base/text.h"
#include "base/vector.h"

/* What to call the function of each row: its full name, or its name and whole path where
 * two scripts have one base name. */
void function_names_choose(const json_t *rows, string_vector *ret);

/* 1.25 s, 310 ms, 12.0 MiB, 4.20 M: in the unit of the reply. */
struct short_text cost_text(const json_t *reply, double cost);

/* A length of time that a reply gives in seconds, as format_duration() writes it. */
struct short_text seconds_text(double seconds);

/* Says what the whole selection cost: "12.5 s of CPU in 15 min (0.01 cores)". */
void cost_describe(const json_t *reply, struct buffer *out);
