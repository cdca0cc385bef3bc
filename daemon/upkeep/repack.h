/* Packs a segment for good. A commit a second makes many small blocks, with ids in order of first use. This
 * makes a few large ones, and renumbers locations by address, so that neighbours differ by little. Samples
 * keep their order. */
#pragma once

#include "segment/segment.h"

/* Replaces the blocks of a whole segment, and drops the stacks, names and binaries that no sample refers to.
 * False if it is damaged. */
bool segment_repack(struct segment *segment);

/* The same, but also renumbers the nodes in the order of dictionary_order_nodes(). */
bool segment_repack_in_tree_order(struct segment *segment);

/* Takes over blocks of samples, in place of the segment's own. thread_ids has the ids that they give to its
 * threads, from 1 without gaps. A thread with 0 is dropped, as are processes and labels that no thread is
 * left for. */
void segment_replace_samples(struct segment *segment, block_vector *samples, u32_vector *thread_ids);
