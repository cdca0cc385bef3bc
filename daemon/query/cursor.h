/* The one way to read a store: the samples of a selection across segments, in time order or as sums.
 *
 *     cursor_open; cursor_survey; perhaps cursor_keep_event;
 *     cursor_next or cursor_next_sum until it returns 0; cursor_close
 *
 * Opening counts the selection, from summaries and sums where it can, so a format knows the span and the
 * events before it writes a byte. A cursor belongs to one thread, and decodes only the segments that overlap
 * the current time. Order can slip where a source's did (pasted text), so formats must not assert on it. */
#pragma once

#include <stdatomic.h>

#include "model/profile.h"
#include "query/coverage.h"
#include "query/needs.h"
#include "query/selection.h"
#include "segment/catalog.h"
#include "segment/summary.h"

struct cursor;

struct survey {
    int64_t first_time, last_time; /* of the samples */
    int64_t began;        /* first_time, or earlier if there are waits: a sample is at its wait's end */
    int64_t since, until; /* what was asked for, within what the store or the runs cover */
    int64_t duration;     /* of that, without gaps between runs or labels; 0 if it is unknown */
    int64_t resolution;   /* samples are sums over windows up to this long; or 0 */

    /* Of the kept event, from since to until; or, of a daemon's data, from and to the times that were asked
     * for, so gaps can reach beyond those two. A known coverage can be 0 seconds, as for one imported sample.
     * The cursor's notes already tell of gaps and losses. */
    struct coverage coverage;

    bool whole_runs; /* the samples are of runs, and no time was asked for */
    uint64_t samples;
    const struct stored_event *const *events; /* those with samples in the selection, most samples first */
    size_t event_count;
    const char *title;   /* a run's command or input file, else the host's name */
    bool has_times;      /* false if some input had none, and times are only an order */
    bool has_wall_clock; /* false if some input's times count from boot rather than from 1970 */
};

/* What a rate divides by: the time covered, or where that is unknown the duration. 0 if there is neither. */
static inline int64_t survey_rate_time(const struct survey *survey)
{
    return survey->coverage.known ? survey->coverage.covered : survey->duration;
}

/* The time from one sample to another, without the gaps. */
int64_t survey_time_between(const struct survey *survey, int64_t first, int64_t last);

struct cursor_limits {
    size_t memory;                /* for the calling thread's containers, and its pool's; 0 for no cap */
    const atomic_bool *cancelled; /* once true, calls fail with -ECANCELED; may be NULL */
};

/* Fails with -ENODATA, and says what the store does hold, if nothing matches. limits may be NULL. Stacks can
 * be read only with DETAIL_STACKS. */
int cursor_open(struct catalog *catalog, const struct selection *selection, struct needs needs,
                const struct cursor_limits *limits, struct cursor **ret, struct error *error);

/* For callers that must have all of these segments or nothing: one that cannot be read is a failure, not a
 * note. Takes over the list, and gives the selection no default span. name is the store's, for the notes. */
int cursor_open_segments(const char *name, segment_list *segments, const struct selection *selection,
                         const struct cursor_limits *limits, struct cursor **ret, struct error *error);

/* Opens the same time, event and labels as a cursor that is narrowed to one event, but of all processes and
 * stacks. *ret is NULL if that cursor has no other filter, or is not of a catalog. */
int cursor_open_unfiltered(const struct cursor *cursor, struct cursor **ret, struct error *error);
void cursor_close(struct cursor *cursor);
DEFINE_CLEANUP(struct cursor *, cursor_close)

/* With its span settled. */
const struct selection *cursor_selection(const struct cursor *cursor);
const struct survey *cursor_survey(const struct cursor *cursor);

/* Narrows the cursor and its survey to one event. Call it before reading. */
void cursor_keep_event(struct cursor *cursor, const struct stored_event *event);

/* For what holds one event: keeps cpu-clock, else task-clock, else cycles, else the event with most
 * samples, and notes which were left out. */
const struct stored_event *cursor_keep_main_event(struct cursor *cursor);

/* The same, but cursor_next() also gives the waits that have durations, if the main event is CPU time. The
 * survey is of the main event, except for began. */
void cursor_keep_main_event_and_waits(struct cursor *cursor);

/* Leaves out the heap, perhaps with no event left. Returns whether the selection had it. */
bool cursor_drop_heap(struct cursor *cursor);

/* The heap is a history of blocks. Each comes once, as taken, or as carried if it was allocated earlier; and
 * again if it is freed. One that never comes as freed was still allocated at the end of the span, or of its
 * process. After this call the heap is like any other event instead: one sample for each sampled allocation,
 * as in the survey. */
void cursor_flatten_heap(struct cursor *cursor);

/* After this call, the blocks that a program leaves behind come as freed when it ends. */
void cursor_free_abandoned_blocks(struct cursor *cursor);

/* Whether a block was live when recording was interrupted, and has not been heard of since. */
bool cursor_block_is_stray(const struct cursor *cursor, uint64_t block);

/* Notes whatever could make a block look leaked that is not. Keeping the event heap does this. */
void cursor_note_false_leaks(struct cursor *cursor);

/* A word that the caller may set for the block last read, and gets back when that is freed. */
uint64_t *cursor_block_memo(struct cursor *cursor);

/* Returns 1 and a sample, 0 at the end, or a negative errno value. */
int cursor_next(struct cursor *cursor, const struct sample **ret, struct error *error);

/* Instead of reading samples, for a cursor that is narrowed to one event: gives them added up, in no
 * particular order. One thread and stack may come in several sums. Returns as cursor_next() does. */
int cursor_next_sum(struct cursor *cursor, const struct sum **ret, struct error *error);

/* Instead of reading samples: tells how much of the kept event each process name had and when, in no
 * particular order. Times may be rounded down to a multiple of slot, which is from summary_slot_within(); the
 * longer that is, the faster this gets. Not for heap events. */
int cursor_visit_activity(struct cursor *cursor, int64_t slot, activity_visitor visit, void *context,
                          struct error *error);

/* Instead of reading samples: gives the selection as segments of its own, with nothing in them that it does
 * not need. Each is valid during its visit. Not for the fleet's cursors. */
typedef int (*excerpt_visitor)(void *context, const struct segment *excerpt, struct error *error);
int cursor_visit_excerpts(struct cursor *cursor, excerpt_visitor visit, void *context, struct error *error);

/* Starts again. Objects keep their ids; folded values are forgotten. */
void cursor_rewind(struct cursor *cursor);

/* The stack of the sample or sum last read. It has at least one location. */
const struct location *cursor_leaf(struct cursor *cursor);

/* Whether that leaf is in the kernel. This is much cheaper than making its location. */
bool cursor_in_kernel(const struct cursor *cursor);

/* Leaf first; valid until the next sample. Returns the depth. */
size_t cursor_stack(struct cursor *cursor, const struct location *const **ret);

/* Maps the stack onto the caller's own tree. step gets the value of a frame's caller (0 for the outermost)
 * and returns the frame's, which must not be 0; the leaf's is the result. Values are remembered for each
 * prefix, so step runs about once for each new node. One pass can use only one step function. memo is a
 * word for that location, 0 at first, in which step may keep what it found there. Once that is set, it comes
 * with NULL for the location, whose reading is apt to miss the CPU's caches. Each segment has its own memos.
 */
typedef uint32_t (*stack_step)(void *context, uint32_t caller, const struct location *location,
                               uint32_t *memo);
uint32_t cursor_fold_stack(struct cursor *cursor, stack_step step, void *context);

/* Forgets the values that were remembered, for a caller that starts its tree afresh. */
void cursor_forget_folds(struct cursor *cursor);

/* Reading fails once the query has passed its memory limit. A caller that will take much more after the last
 * read asks here first. */
int cursor_check_room(struct cursor *cursor, size_t bytes, struct error *error);

/* Sentences for the user beside the result: the span used, events left out, segments skipped. A format
 * adds its own. Repeats are dropped. */
void cursor_note(struct cursor *cursor, const char *format, ...) PRINTF(2);
const string_vector *cursor_notes(const struct cursor *cursor);

/* For an answer that also rests on what another cursor read: repeats its notes about skipped segments. */
void cursor_note_skipped_by(struct cursor *cursor, const struct cursor *other);
