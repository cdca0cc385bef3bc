/* One segment's share of a cursor: its selected samples in turn, and their objects, made when first needed.
 * Everything is read into memory at the start, still packed, so no file stays open while a client dawdles. */
#pragma once

#include "query/overlap.h"
#include "query/segment_stacks.h"
#include "segment/sums.h"

enum scan_depth {
    SCAN_SAMPLES, /* without their stacks */
    SCAN_STACKS,
    SCAN_STACKS_LATER, /* those are loaded, but stay packed until scan_turn_to_sums() */
};

struct scan_request {
    const struct segment_entry *entry;      /* rows beyond its sample_rows are newer than the cursor */
    const struct selection *selection;      /* with its span settled */
    const struct stored_event *event;       /* the only one wanted, or NULL */
    const struct stored_event *other_event; /* wanted beside that one, or NULL */
    enum scan_depth depth;
    bool tree_order;     /* of sums: see dictionary_order_nodes() */
    bool only_functions; /* as in struct needs */
    struct objects *objects;
    struct block_codec *codec;
    const struct overlap *overlap; /* or NULL */
};

struct scan;

int scan_open(const struct scan_request *request, struct scan **ret, struct error *error);

/* Takes over a view of the group that begins with the request's entry. Only scan_next_amount() reads it. NULL
 * if it is damaged. */
struct scan *scan_open_sums(const struct scan_request *request, enum sums_view view, struct segment *sums);
void scan_close(struct scan *scan);
DEFINE_CLEANUP(struct scan *, scan_close)

/* Whether the segment has the selection's labels, whatever else it lacks. */
bool scan_has_labels(const struct scan *scan);

/* Moves to the next selected sample. Returns 1 and its wall time, 0 at the end, or -EBADMSG.
 * The heap's rows from before the span come too, and a wait is cut to the span. */
int scan_advance(struct scan *scan, int64_t *time, struct error *error);

/* How many selected samples it has passed over so far, because another segment has their time. */
uint64_t scan_duplicates(const struct scan *scan);

/* Of the current sample; its thread is left NULL, as many callers need none. */
void scan_sample(struct scan *scan, struct sample *ret);
const struct stored_thread *scan_thread(struct scan *scan);

/* A scan that has been through the samples can keep their sums instead, to spare a second decoding:
 *
 *     scan_add_to_sums for each sample; scan_drop_samples; later scan_turn_to_sums; scan_next_amount */
void scan_add_to_sums(struct scan *scan);
void scan_drop_samples(struct scan *scan);
int scan_turn_to_sums(struct scan *scan, const struct scan_request *request, struct error *error);

/* Moves to the next of those sums, or else to the next sample. Returns as scan_advance(). Not for the heap.
 */
int scan_next_amount(struct scan *scan, struct sum *ret, struct error *error);

/* For copying: the current sample as it is stored, and the segment that its ids are of. Once the caller has
 * changed that, the scan can only be closed. */
void scan_row(const struct scan *scan, uint64_t values[static MAX_COLUMNS]);
struct segment *scan_segment(struct scan *scan);

struct segment_stacks *scan_stacks(struct scan *scan);

/* Of the current sample or sum. */
uint32_t scan_stack(const struct scan *scan);
