/* Builds the stacks of a segment in memory from rows of the fleet's tables:
 *
 *     stack_builder_add_stacks; stack_builder_frames; stack_builder_add_frames;
 *     stack_builder_later_ids; stack_builder_add_later_names; stack_builder_finish */
#pragma once

#include "base/reader.h"
#include "segment/segment.h"

struct stack_builder;

/* Adds binaries and blocks to segment. */
struct stack_builder *stack_builder_create(struct segment *segment);
void stack_builder_destroy(struct stack_builder *builder);
DEFINE_CLEANUP(struct stack_builder *, stack_builder_destroy)

/* These read rows to their end, and return false if they are malformed. */
bool stack_builder_add_stacks(struct stack_builder *builder, struct reader *rows); /* id, frame_ids */
bool stack_builder_add_frames(struct stack_builder *builder, struct reader *rows); /* FRAME_COLUMNS */

/* The ids of the frames that the stacks need. */
const u64_vector *stack_builder_frames(const struct stack_builder *builder);

/* After the frames: the ids under which they may have later names, and those rows, as id and SYMBOL_COLUMNS.
 * See fleet_names.h. */
const u64_vector *stack_builder_later_ids(const struct stack_builder *builder);
bool stack_builder_add_later_names(struct stack_builder *builder, struct reader *rows);

/* The node of a stack, or 0 if no row defined it. */
uint32_t stack_builder_find(const struct stack_builder *builder, uint64_t id);

/* The node of a stack of one frame, named [unknown]. Call it before finishing. */
uint32_t stack_builder_unknown(struct stack_builder *builder);

/* Returns how many frames no row defined. They are named [unknown] too. */
size_t stack_builder_finish(struct stack_builder *builder);
