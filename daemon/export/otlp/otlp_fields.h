/* The field numbers of OpenTelemetry's profiles, as of opentelemetry-proto 1.11, package
 * profiles.v1development. Upstream calls them alpha: 1.10 renumbered the fields of Sample.
 *
 * Messages are encoded by hand, leaving out default values, so that equal messages are equal bytes. */
#pragma once

#include "export/protobuf.h"

/* clang-format off */
enum { REQUEST_RESOURCE_PROFILES = 1, REQUEST_DICTIONARY };
enum { RESOURCE_PROFILES_RESOURCE = 1, RESOURCE_PROFILES_SCOPE_PROFILES };
enum { RESOURCE_ATTRIBUTES = 1 };
enum { SCOPE_PROFILES_SCOPE = 1, SCOPE_PROFILES_PROFILES };
enum { SCOPE_NAME = 1, SCOPE_VERSION };
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLES, PROFILE_TIME, PROFILE_DURATION, PROFILE_PERIOD_TYPE,
       PROFILE_PERIOD, PROFILE_ID };
enum { VALUE_TYPE_TYPE = 1, VALUE_TYPE_UNIT };
enum { SAMPLE_STACK_INDEX = 1, SAMPLE_ATTRIBUTES, SAMPLE_LINK, SAMPLE_VALUES };
enum { DICTIONARY_MAPPINGS = 1, DICTIONARY_LOCATIONS, DICTIONARY_FUNCTIONS, DICTIONARY_LINKS,
       DICTIONARY_STRINGS, DICTIONARY_ATTRIBUTES, DICTIONARY_STACKS, DICTIONARY_FIELD_COUNT };
enum { MAPPING_START = 1, MAPPING_LIMIT, MAPPING_OFFSET, MAPPING_FILE, MAPPING_ATTRIBUTES };
enum { LOCATION_MAPPING = 1, LOCATION_CODE_ADDRESS, LOCATION_LINES, LOCATION_ATTRIBUTES };
enum { LINE_FUNCTION_INDEX = 1, LINE_IN_FILE };
enum { FUNCTION_PLAIN_NAME = 1, FUNCTION_SYSTEM_NAME, FUNCTION_FILE_NAME, FUNCTION_START_LINE };
enum { LINK_TRACE_ID = 1, LINK_SPAN_ID };
enum { STACK_LOCATIONS = 1 };
enum { ATTRIBUTE_KEY = 1, ATTRIBUTE_VALUE }; /* of both KeyValue and KeyValueAndUnit */
enum { ANY_VALUE_STRING = 1, ANY_VALUE_INT = 3 };
enum { RESPONSE_PARTIAL_SUCCESS = 1 };
enum { PARTIAL_SUCCESS_REJECTED = 1, PARTIAL_SUCCESS_MESSAGE };
/* clang-format on */

static inline void otlp_add_number(struct buffer *message, uint32_t field, uint64_t value)
{
    if (value != 0)
        protobuf_add_number(message, field, value);
}

/* The value of an attribute: the text, or the number if that is NULL. */
static inline void otlp_add_value(struct buffer *attribute, const char *text, uint64_t number)
{
    CLEANUP(buffer_free) struct buffer value = {0};

    if (text)
        protobuf_add_text(&value, ANY_VALUE_STRING, text);
    else
        protobuf_add_number(&value, ANY_VALUE_INT, number);
    protobuf_move_bytes(attribute, ATTRIBUTE_VALUE, &value);
}
