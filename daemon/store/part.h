/* One segment's share of a cursor: its selected samples in turn, and their objects, made when first needed.
 * Everything is read into memory at the start, still packed, so no file stays open while a client dawdles. */
#pragma once

#include "store/cursor.h"
#include "store/objects.h"

struct part_request {
    const char *stem;
    const struct selection *selection; /* with its span settled */
    const struct stored_event *event;  /* the only one wanted, or NULL */
    int64_t sample_rows;               /* those after so many are newer than the cursor */
    bool with_stacks;
    struct objects *objects;
    struct block_codec *codec;
    const struct segment *in_memory; /* to borrow instead of loading stem; may be NULL */
};

struct part;

int part_open(const struct part_request *request, struct part **ret, struct error *error);
void part_close(struct part *part);
DEFINE_CLEANUP(struct part *, part_close)

/* Whether the segment has the selection's labels, whatever else it lacks. */
bool part_has_labels(const struct part *part);

/* Moves to the next selected sample. Returns 1 and its wall time, 0 at the end, or -EBADMSG.
 * The heap's rows from before the span come too. */
int part_advance(struct part *part, int64_t *time, struct error *error);

/* Of the current sample; its thread is set only with_stacks. */
void part_sample(struct part *part, struct sample *ret);
const struct stored_thread *part_thread(struct part *part);

/* As their namesakes in cursor.h. */
const struct location *part_leaf(struct part *part);
size_t part_stack(struct part *part, const struct location *const **ret);
uint32_t part_fold_stack(struct part *part, stack_step step, void *context);
