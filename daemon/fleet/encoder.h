/* Turns a batch into RowBinary for the tables of schema/fleet.sql. An id is the XXH3 hash of what it stands
 * for: a frame's, of its row after the id; a stack's, of its leaf's id, seeded with its caller's stack's. */
#pragma once

#include "base/buffer.h"
#include "base/hash.h"
#include "base/intern.h"
#include "fleet/outbox.h"

#define SAMPLE_COLUMNS                                                                                   \
    "day, period, time, seconds, origin, series, host, event, event_kind, event_unit, thread, process, " \
    "pid, executable, cgroup, unit, container, label_names, label_values, total_count, total_weight, "   \
    "stack_ids, counts, weights"

#define SYMBOL_COLUMNS                                                                                      \
    "function_start, function_size, function_local, names, linkage_names, declared_files, declared_lines, " \
    "files, lines"
#define FRAME_COLUMNS "id, path, build_id, address_kind, kernel, address, " SYMBOL_COLUMNS

/* A frame's enum code_kind is the top byte of function_local. That needs no new column, so a daemon can ship
 * it to tables that it may not alter, and the ids of native frames are those that earlier releases give them.
 */
#define FRAME_KIND_SHIFT 24

static inline uint64_t encoder_stack_id(uint64_t caller_stack, uint64_t leaf_frame)
{
    return hash_bytes(&leaf_frame, sizeof(leaf_frame), caller_stack);
}

/* The stacks and frames that the server has, each for some day, and need not be sent again. A zeroed one is
 * empty. It forgets everything when it has grown large. */
struct sent_ids {
    struct key_table keys;
};

void sent_ids_free(struct sent_ids *sent);

struct encoded_rows {
    struct buffer frames, stacks, samples;
};

void encoded_rows_free(struct encoded_rows *rows);

/* The columns of a frame after its id. */
void encoder_add_frame(struct buffer *row, const struct location *location);

/* Adds to sent what it puts in rows. */
int encoder_encode(const struct outbox_batch *batch, struct sent_ids *sent, struct encoded_rows *rows,
                   struct error *error);
