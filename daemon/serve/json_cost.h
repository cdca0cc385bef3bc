/* Costs and spans in JSON, for the routes that analyze a selection. Time is in seconds. */
#pragma once

#include "query/analyze/cost_tree.h"
#include "serve/json.h"

/* A weight of this event, in the unit that json_survey() names. */
json_t *json_weight(const struct stored_event *event, double weight);

/* An object that describes a cursor narrowed to one event: the event, its unit, and the span. */
json_t *json_survey(const struct survey *survey);

/* An object that says what a row is about. */
json_t *json_subject(const struct subject *subject);

/* Sets self and total, and the samples behind each. */
void json_set_costs(json_t *object, const struct stored_event *event, const struct cost_row *costs);

/* Writes a whole reply, and releases it. */
int json_write_costs(json_t *reply, struct output *output, struct error *error);

/* Writes head with one more key, whose value is an array, and releases it. make gives each item in turn, so
 * that only one is in memory. */
int json_write_with_items(json_t *head, const char *key, size_t count,
                          json_t *(*make)(const void *context, size_t index), const void *context,
                          struct output *output, struct error *error);
