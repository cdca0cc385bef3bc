/* The JSON values that routes have in common. */
#pragma once

#include <jansson.h>

#include "export/format.h"

/* A string from any bytes, made printable. */
json_t *json_text(const char *text);

/* RFC 3339, or null for 0. */
json_t *json_time(int64_t time);

json_t *json_count(uint64_t count);

/* Null if it is unknown, as in the fleet store. */
json_t *json_tid(const struct stored_thread *thread);

/* Appends value to the output, and releases it. flags are those of json_dumps(). */
int json_write(json_t *value, size_t flags, struct output *output, struct error *error);

/* Likewise for a whole reply, which ends with a line break. */
int json_write_reply(json_t *value, size_t flags, struct output *output, struct error *error);
