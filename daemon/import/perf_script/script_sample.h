/* Collects the lines of one sample of `perf script`, and makes records of them. */
#pragma once

#include "base/hash_map.h"
#include "base/intern.h"
#include "import/perf_script/script_line.h"
#include "import/recording.h"

/* Start with the first two fields. */
struct script_sample {
    struct recording *recording;
    const struct record_sink *sink;

    bool has_deltas; /* each time counts from the sample before */
    bool open;
    bool has_chain; /* frames are from lines of their own */
    struct record record;
    VECTOR(struct named_frame) frames;

    struct string_table texts, event_names;
    VECTOR(const char *) names; /* to show, by the id in texts of a function's */
    VECTOR(struct event_type *) events;
    struct hash_map comms; /* by tid: the pid, and the comm's id in texts */
    struct arena arena;
};

void script_sample_free(struct script_sample *sample);

/* Ends the sample before. False if there are more than RECORDING_MAX_EVENTS. */
bool script_sample_begin(struct script_sample *sample, const struct script_header *header);
void script_sample_add_frame(struct script_sample *sample, const struct script_frame *frame);

/* Of the last frame. */
void script_sample_set_source(struct script_sample *sample, struct span file, uint32_t line, bool inlined);

/* Delivers it, if one is open. */
void script_sample_end(struct script_sample *sample);
