/* The kernel's records in perf.data, once they are in order, read as perf itself reads them. */
#pragma once

#include "base/intern.h"
#include "collect/perf_record.h"
#include "import/perf_data/perf_header.h"

struct perf_events;

/* Keeps header, and delivers to its sink. */
struct perf_events *perf_events_create(const struct perf_header *header);
void perf_events_destroy(struct perf_events *events);

/* Returns as perf_record_parse() does. The result lasts until the next call. */
int perf_events_parse(struct perf_events *events, const struct recorded_event *event, struct reader bytes,
                      struct perf_record **ret);

/* Delivers the record that was last parsed. time is 0 if it has none. False if it is malformed. */
bool perf_events_deliver(struct perf_events *events, const struct recorded_event *event, int64_t time,
                         struct reader bytes);

/* After the last record. */
void perf_events_finish(struct perf_events *events);
