/* What perf has recorded, as a source of records. The readers look at nothing but their input. */
#pragma once

#include "base/vector.h"
#include "import/input.h"
#include "model/record.h"

/* Later times are damage, and sums of earlier ones cannot overflow. */
#define RECORDING_MAX_TIME (INT64_MAX / 2)

#define RECORDING_MAX_EVENTS 4096

/* perf's default for kernel.perf_event_max_stack and --max-stack. */
#define PERF_DEPTH_LIMIT 127

/* Start with a zeroed one. Text is "" where the input does not tell. */
struct recording {
    /* Settled before the first record is delivered. */
    char host[256], kernel_release[256], architecture[32];
    bool has_times, has_wall_clock;
    int64_t wall_offset;

    uint64_t samples;
    string_vector warnings;
};

/* Tells the format by the content, and delivers all of it. Fails with -EBADMSG and the offset or line of the
 * damage, or with -ENODATA if there are no samples. */
int recording_read(struct input *input, const struct record_sink *sink, struct recording *recording,
                   struct error *error);
void recording_free(struct recording *recording);

/* The formats. */
int perf_data_read(struct input *input, const struct record_sink *sink, struct recording *recording,
                   struct error *error);
int perf_script_read(struct input *input, const struct record_sink *sink, struct recording *recording,
                     struct error *error);
