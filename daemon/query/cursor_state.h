/* What the files of a cursor share. Nothing else includes this.
 *
 *     cursor_survey.c     counts a selection
 *     cursor_events.c     narrows it to some events
 *     cursor.c            merges its samples
 *     cursor_sums.c       finds stored sums that can stand for them
 *     cursor_activity.c   gives their cost against time
 *     cursor_excerpt.c    copies them into new segments */
#pragma once

#include "base/time_queue.h"
#include "query/cursor.h"
#include "query/heap_window.h"
#include "query/scan.h"
#include "query/span.h"
#include "segment/sums.h"

/* A segment that has selected samples. */
struct source {
    const struct segment_entry *entry;
    int64_t first_time;    /* of those */
    struct scan *scan;     /* while it is being read */
    struct scan *summed;   /* from the survey, with its sums, until those are read; may be NULL */
    struct buffer summary; /* packed, if the survey used it */
    bool is_read;          /* in this pass, perhaps with its group */
};

struct cursor {
    struct catalog *catalog;    /* NULL if it was given its segments */
    struct selection selection; /* a shallow copy, with the span settled */
    struct needs needs;
    struct cursor_limits limits;
    int64_t memory_at_start;
    const char *store; /* its name, for the notes */
    segment_list segments;
    VECTOR(struct overlap *) overlaps; /* by position in segments; mostly NULL */
    uint64_t duplicates;               /* samples that those hide */
    sums_groups groups;                /* of which the selection takes all times */
    bool strict;                       /* no segment may be skipped */
    struct objects *objects;
    struct block_codec codec;
    string_vector notes;
    string_vector skip_reasons; /* of those notes that tell of a skipped segment */

    struct survey survey;
    struct span asked;            /* the selection's times, before they were settled */
    string_vector coverage_notes; /* those of the notes that depend on the kept event */
    int64_t thinned_until;        /* wall; 0 if no source is thinned */
    VECTOR(bool) is_labelled; /* by position in segments: it has the selection's labels, if that has any */
    VECTOR(struct stored_event *) events;
    const struct stored_event *only_event;
    const struct stored_event *waits; /* an event that is read beside that one, or NULL */
    struct heap_window heap;
    bool without_heap;

    VECTOR(struct source) sources;
    time_queue queue; /* of sources, each at its next sample, or at its first if it is not open yet */
    struct scan *current;
    struct sample sample;
    struct sum sum;
    unsigned since_check;
    bool has_yielded;
    char *failure; /* the last one of a source */
};

struct overlap **cursor_overlap(struct cursor *cursor, const struct segment_entry *entry);
enum scan_depth cursor_depth(const struct cursor *cursor);
struct scan_request cursor_scan_request(struct cursor *cursor, const struct segment_entry *entry,
                                        enum scan_depth depth);
int cursor_open_scan(struct cursor *cursor, const struct segment_entry *entry, enum scan_depth depth,
                     struct scan **ret, struct error *error);
void cursor_note_skipped(struct cursor *cursor, const char *reason);

/* As which event the selection takes one of a segment's summary; or NULL. */
struct stored_event *cursor_event_of_summary(struct cursor *cursor, const struct segment_entry *entry,
                                             const struct summary *summary, const struct event_summary *sum);

/* False if the segment has no summary that would do for the selection. Free both results either way. */
bool cursor_load_summary(const struct cursor *cursor, const struct segment_entry *entry,
                         struct buffer *packed, struct summary *ret);

/* The steps of the survey, for one segment. began is the start of the earliest wait, if that is known. */
void cursor_count_summary(struct cursor *cursor, const struct segment_entry *entry,
                          struct stored_event *event, const struct event_summary *sum, int64_t began);
void cursor_mark_labelled(struct cursor *cursor, const struct segment_entry *entry);
struct source *cursor_add_source(struct cursor *cursor, const struct segment_entry *entry,
                                 int64_t first_time);

/* Call it once the overlaps are known. */
void cursor_find_groups(struct cursor *cursor);

/* Surveys the largest group that begins with a segment and has the sums for it; or returns NULL. */
const struct sums_group *cursor_survey_group(struct cursor *cursor, const struct segment_entry *first);

/* These open the sums of a group with the source in it, and mark its sources as read; or return NULL. The
 * second gives its slot of time, by which the stack of each sum is to be multiplied. */
struct scan *cursor_open_group_sums(struct cursor *cursor, const struct source *source);
struct scan *cursor_open_group_activity(struct cursor *cursor, const struct source *source,
                                        int64_t longest_slot, int64_t *slot);

/* Finds the sources and fills in the survey. store is a name, for the notes. */
int cursor_take_survey(struct cursor *cursor, const char *store, struct error *error);

/* These bring the survey's totals, its first note and its coverage up to date with the list of events. */
void cursor_sum_up_events(struct cursor *cursor);
void cursor_note_span(struct cursor *cursor);
void cursor_measure_coverage(struct cursor *cursor);
