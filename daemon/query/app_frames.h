/* --frames app: stacks without the frames of the kernel, the C library and language runtimes. */
#pragma once

#include "model/profile.h"
#include "segment/dictionary.h"

/* Rewrites a segment's dictionary so that each node stands for its stack without those frames, inlined ones
 * included. A stack that has no others keeps its leaf, and one that is [truncated] keeps that mark. Nodes
 * keep their ids, so several may now be the same stack. */
void app_frames_keep(const struct segment *segment, struct dictionary *dictionary);

/* Whether a cursor's function is one of those. */
bool app_frames_leave_out(const struct function *function);
