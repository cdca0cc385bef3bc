/* Frames that come with their names, as in the text of perf script. No file is looked for. A zeroed struct
 * named_frames is empty. */
#pragma once

#include "base/hash_map.h"
#include "base/intern.h"
#include "binary/binary.h"
#include "model/record.h"
#include "model/trace.h"

struct named_frames {
    struct hash_map binaries;    /* by the address of a path, and whether it is the kernel's */
    struct string_table spelled; /* numbers the labels */
    VECTOR(struct code_label) labels;
    u64_vector spelling;
};

void named_frames_free(struct named_frames *named);

/* Appends the frames of a sample, with labels that last until the next call. Returns why it is cut. */
enum problem named_frames_add(struct named_frames *named, const struct sample_record *sample,
                              struct binary *unknown, frame_vector *frames);
