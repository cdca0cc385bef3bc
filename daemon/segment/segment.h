/* A segment in memory, table for table as in schema/segment.sql: all of one that was loaded, or the rows to
 * add to one in a commit. Every field of a row is an int64_t or text, in the order of the columns. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "model/wait.h"
#include "segment/block.h"

struct segment_info {
    int64_t id; /* 1; or 0 in a commit that leaves it as it is */
    int64_t sequence, run;
    const char *title, *host;
    int64_t wall_offset, has_wall_clock, has_times, thinning;
    int64_t first_time, last_time, sample_rows, samples;
    int64_t steady_offset;
    int64_t has_coverage, covered_since, covered_until;
    const char *covered_events;
    int64_t covered_scope, lost;
    int64_t version; /* no column: the format of the file that it was read from */
};

/* Values of covered_scope. A negative one stands for a set of cgroups: see schema/segment.sql. */
#define SCOPE_UNKNOWN 0
#define SCOPE_WHOLE_HOST 1
#define SCOPE_SOME_PROCESSES 2

/* Declares text as the address of each text field of an info in turn. */
#define SEGMENT_INFO_FOREACH_TEXT(text, info)                                                    \
    for (const char **texts_[] = {&(info)->title, &(info)->host, &(info)->covered_events, NULL}, \
                    ***next_ = texts_, **text;                                                   \
         (text = *next_); next_++)

struct loss_row {
    int64_t minute;
    const char *cause, *event;
    int64_t first_time, last_time, count;
};

struct label_row {
    const char *name, *value;
};

struct label_set_row {
    int64_t id;
    const char *name, *value;
};

struct event_row {
    int64_t id;
    const char *name;
    int64_t kind, unit;
};

struct process_row {
    int64_t id, pid, parent_pid, start_time, exec_count;
    const char *name, *executable, *command_line, *host;
};

struct thread_row {
    int64_t id, process, tid;
    const char *name;
    int64_t label_set;
};

struct binary_row {
    int64_t id;
    const char *path, *build_id;
    int64_t fingerprint, address_kind, kernel;
};

struct section_row {
    int64_t binary;
    const char *name;
    int64_t address, size;
};

struct problem_row {
    const char *name, *subject;
    int64_t count;
};

typedef VECTOR(struct label_set_row) label_set_rows;

/* A zeroed segment is empty. */
struct segment {
    struct segment_info info;
    VECTOR(struct loss_row) losses;
    VECTOR(struct label_row) labels;
    label_set_rows label_sets;
    VECTOR(struct event_row) events;
    VECTOR(struct process_row) processes;
    VECTOR(struct thread_row) threads;
    VECTOR(struct binary_row) binaries;
    VECTOR(struct section_row) sections;
    VECTOR(struct problem_row) problems;
    block_vector blocks;             /* those of one kind are in order */
    VECTOR(struct buffer) summaries; /* one or none, and only if asked for: see summary.h */
    struct arena text;
};

void segment_free(struct segment *segment);

/* A copy that lasts as long as the segment. NULL becomes "". */
const char *segment_text(struct segment *segment, const char *text);

/* The rows of one label set, which stay the segment's. */
label_set_rows segment_label_set(const struct segment *segment, int64_t id);

/* The value of a thread's own label, or "". */
const char *segment_thread_label(const struct segment *segment, const struct thread_row *thread,
                                 const char *name);

/* name is a problem's, and is not copied. */
void segment_count_problem(struct segment *segment, const char *name, const char *subject, uint64_t count);

/* Takes back one that this commit or an earlier one counted. */
void segment_uncount_problem(struct segment *segment, const char *name, const char *subject);

/* cause is a problem's name, and is not copied. */
void segment_count_loss(struct segment *segment, const char *cause, const char *event, int64_t time,
                        int64_t count);

/* Whether the event was being sampled in the time that the segment covers. */
bool segment_covers_event(const struct segment_info *info, const char *event);

/* How long the wait of a row of off-CPU time lasted, up to the row's time. At least 1. */
int64_t segment_wait_duration(const struct segment_info *info, const uint64_t *sample);

/* Whether a sample counts in full for any query that takes the whole segment. The heap's do not, nor does a
 * wait that only format 1 allows, which is very long or began before the segment. Gives its wall times. */
bool segment_sample_adds_up(const struct segment *segment, const uint64_t *sample, struct wait *ret);

/* Checks that ids, references and enums make sense, as far as the ordinary tables go. */
bool segment_is_consistent(const struct segment *segment);

/* The same for rows of samples. Their stacks are left to dictionary_has_stacks(). */
bool segment_has_sample_references(const struct segment *segment, const struct rows *samples);
