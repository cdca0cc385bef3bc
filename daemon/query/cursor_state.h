/* What the parts of a cursor share: cursor_survey.c counts a selection and narrows it, cursor.c merges its
 * samples, and cursor_excerpt.c copies them. Nothing else includes this. */
#pragma once

#include "base/time_queue.h"
#include "query/cursor.h"
#include "query/heap_window.h"
#include "query/scan.h"
#include "query/span.h"

/* A segment that has selected samples. */
struct source {
    const struct segment_entry *entry;
    int64_t first_time;    /* of those */
    struct scan *scan;     /* while it is being read */
    struct scan *summed;   /* from the survey, with its sums, until those are read; may be NULL */
    struct buffer summary; /* packed; empty unless the selection takes all of the segment's processes */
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
    bool strict;                       /* no segment may be skipped */
    struct objects *objects;
    struct block_codec codec;
    string_vector notes;

    struct survey survey;
    struct span asked;            /* the selection's times, before they were settled */
    string_vector coverage_notes; /* those of the notes that depend on the kept event */
    int64_t thinned_until;        /* wall; 0 if no source is thinned */
    VECTOR(struct span) labelled; /* when segments had the selection's labels, if it has any */
    const struct segment_entry *last_labelled;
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
int cursor_open_scan(struct cursor *cursor, const struct segment_entry *entry, enum scan_depth depth,
                     struct scan **ret, struct error *error);
void cursor_note_skipped(struct cursor *cursor, const char *reason);

/* As which event the selection takes one of a segment's summary; or NULL. */
struct stored_event *cursor_event_of_summary(struct cursor *cursor, const struct segment_entry *entry,
                                             const struct summary *summary, const struct event_summary *sum);

/* Finds the sources and fills in the survey. store is a name, for the notes. */
int cursor_take_survey(struct cursor *cursor, const char *store, struct error *error);
