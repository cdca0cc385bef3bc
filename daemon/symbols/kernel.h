/* The running kernel's code: its own text, its modules and BPF programs, from /proc/kallsyms. A frame's
 * address is an offset from the start of the kernel's text, or of the module's or program's function, so
 * nothing stored reveals where the kernel is. */
#pragma once

#include "binary/binary.h"
#include "model/record.h"
#include "model/trace.h"

struct kernel;

/* Symbols are read when the first frame needs them. */
struct kernel *kernel_create(void);
void kernel_destroy(struct kernel *kernel);

/* Reads them now. */
void kernel_load(struct kernel *kernel, int64_t now);

/* Appends the frames of a chain. Their labels last until the next call of any function here. */
void kernel_add_frames(struct kernel *kernel, const struct call_chain *chain, int64_t now,
                       frame_vector *frames);

/* Takes a RECORD_KERNEL_CODE. */
void kernel_apply(struct kernel *kernel, const struct record *record);

/* Whether the chain is that of an exec or exit, during which a thread has no user stack to speak of. */
bool kernel_is_replacing_program(const struct kernel *kernel, const struct call_chain *chain);
