/* The kernel of a recording. A frame's address is an offset from the symbol whose place perf recorded, or
 * from the start of a module or BPF program. Names come from perf's copy of kallsyms for that build ID, or
 * from the running kernel if it has that build ID. */
#pragma once

#include "import/recorded_files.h"
#include "model/trace.h"

struct recorded_kernel;

/* Keeps files. */
struct recorded_kernel *recorded_kernel_create(const struct recorded_files *files);
void recorded_kernel_destroy(struct recorded_kernel *kernel);

/* Takes a RECORD_KERNEL_CODE, or a RECORD_MMAP or RECORD_BUILD_ID of the kernel's. */
void recorded_kernel_apply(struct recorded_kernel *kernel, const struct record *record);

void recorded_kernel_add_frames(struct recorded_kernel *kernel, const struct call_chain *chain,
                                frame_vector *frames);
