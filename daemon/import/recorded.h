/* What the resolver uses for a recording, in place of this machine's processes and kernel. */
#pragma once

#include "import/named_frames.h"
#include "import/recorded_kernel.h"
#include "process/process_table.h"
#include "unwind/unwinder.h"

struct recorded {
    struct recorded_files files;
    struct recorded_kernel *kernel;
    struct named_frames named;
    struct binary *unknown;
    struct judged_code *judged; /* a cache */
};

/* Keeps search. */
struct recorded *recorded_create(const struct file_search *search);
void recorded_destroy(struct recorded *recorded);

/* Takes the records that are of no process, and says whether this was one. */
bool recorded_apply(struct recorded *recorded, const struct record *record);

/* Appends a sample's frames, if it has any. A stack counts as cut only if there is evidence that it is. */
enum problem recorded_add_frames(struct recorded *recorded, struct unwinder *unwinder,
                                 struct process *process, const struct sample_record *sample,
                                 frame_vector *frames);
