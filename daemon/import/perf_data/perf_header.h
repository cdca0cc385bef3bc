/* What perf.data says of itself: its events, machine, clock and build IDs. A file has this before and after
 * its records; in pipe mode it comes as records of perf's own. */
#pragma once

#include <linux/perf_event.h>

#include "base/arena.h"
#include "base/hash_map.h"
#include "import/recording.h"

/* The records that perf adds to the kernel's. */
enum {
    PERF_TOOL_FIRST = 64,
    PERF_TOOL_ATTRIBUTES = 64,
    PERF_TOOL_EVENT_TYPE = 65,
    PERF_TOOL_TRACING_DATA = 66,
    PERF_TOOL_BUILD_ID = 67,
    PERF_TOOL_FINISHED_ROUND = 68,
    PERF_TOOL_AUXTRACE = 71,
    PERF_TOOL_EVENT_UPDATE = 78,
    PERF_TOOL_FEATURE = 80,
    PERF_TOOL_COMPRESSED = 81,
    PERF_TOOL_COMPRESSED_ALIGNED = 83,
    PERF_TOOL_LIMIT = 256, /* room for those to come; any higher is damage */
};

/* Of the parts of a header that are read. */
#define PERF_HEADER_MAX_SECTION (256 * MIB)

struct recorded_event {
    struct perf_event_attr attributes;
    struct event_type type;
    bool named; /* by the recording, rather than after its attributes */
};

/* Start with the first two fields. */
struct perf_header {
    struct recording *recording;
    const struct record_sink *sink; /* gets the build IDs */
    VECTOR(struct recorded_event *) events;
    struct hash_map events_by_id;
    struct arena arena;
    uint64_t records_end; /* 0 if the records go on to the end of the input */
    bool unfinished;      /* perf did not live to write what follows the records */
};

/* Leaves the input at the first record. */
int perf_header_read(struct perf_header *header, struct input *input, struct error *error);
void perf_header_free(struct perf_header *header);

/* Takes one of perf's own records, whole. False if it is malformed. */
bool perf_header_apply(struct perf_header *header, struct reader record);

/* Names tracepoints from the copy of tracefs in a recording. */
void perf_header_name_tracepoints(struct perf_header *header, struct reader tracing_data);

/* The event that wrote one of the kernel's records; NULL for a sample of none that is known. */
struct recorded_event *perf_header_event_of(const struct perf_header *header, struct reader record);
