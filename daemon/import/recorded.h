/* The machine of a recording. It takes nothing from this one's processes or kernel. */
#pragma once

#include "import/named_frames.h"
#include "import/recorded_kernel.h"
#include "resolve/machine.h"

struct recorded {
    struct machine machine;
    struct recorded_files files;
    struct recorded_kernel *kernel;
    struct named_frames named;
    struct binary *unknown;
    struct judged_code *judged; /* a cache */
};

/* Keeps search. */
struct recorded *recorded_create(const struct file_search *search);
void recorded_destroy(struct recorded *recorded);
