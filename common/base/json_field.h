/* Reading the fields of a JSON object, any of which may be absent. */
#pragma once

#include <jansson.h>

#include "base/time_text.h"

static inline const char *json_text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

static inline double json_number_of(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static inline json_int_t json_integer_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static inline int64_t json_time_of(const json_t *object, const char *key, int64_t fallback)
{
    struct error ignored;
    int64_t time;

    return parse_time(json_text_of(object, key), 0, &time, &ignored) == 0 ? time : fallback;
}
