/* Sums over groups of a daemon's sealed segments, which spare a long query from reading samples.
 *
 * A group has the segments of 4, 16, 64 or 256 sequence numbers in a row. Each view of it is a file in the
 * folder sums/, whose name has a hash of the names, sizes and times of the segments' files. So a file that is
 * out of date is never found, and all of them can be lost without any loss of data. An empty file says that
 * the view is not worth its room. schema/sums.md specifies the bytes.
 *
 * A view is a segment itself. Its rows of samples are sums, in order of first appearance unless it says
 * otherwise, so that reading them meets functions and threads in the same order as reading the samples. Most
 * views have a class for each thread: one row for all threads with the same names and labels. */
#pragma once

#include "base/clock.h"
#include "segment/catalog.h"
#include "segment/stack_sums.h"

#define SUMS_FOLDER "sums"
#define SUMS_FAN_OUT 4
#define SUMS_LARGEST_GROUP 256

/* From the most useful for its size to the least. */
enum sums_view {
    SUMS_TALLIES,       /* by class; in place of the stack, the segment's place in the group */
    SUMS_FUNCTIONS,     /* by class and function: see function_sums.h */
    SUMS_ACTIVITY,      /* by class; in place of the stack, the wall time divided by sums_slot() */
    SUMS_THREADS,       /* by thread; the stack only tells whether the leaf is in the kernel */
    SUMS_STACKS,        /* by class and stack */
    SUMS_THREAD_STACKS, /* by thread and stack, in order of stack */
    SUMS_VIEW_COUNT
};

struct sums_group {
    const struct segment_entry *first, *last; /* in one list; those between need not all be members */
    int64_t size;                             /* how many sequence numbers it is for */
    uint32_t members;
    uint64_t stamp;
};

typedef VECTOR(struct sums_group) sums_groups;

bool sums_is_member(const struct segment_entry *entry);

/* Declares member as a pointer to each in turn. */
#define SUMS_FOREACH_MEMBER(member, group)                                                       \
    for (const struct segment_entry *member = (group)->first; member <= (group)->last; member++) \
        if (sums_is_member(member))

/* In order of their first members, with a group before those within it. No two have the same members. */
void sums_find_groups(const segment_list *segments, sums_groups *ret);
void sums_groups_free(sums_groups *groups);

static inline int64_t sums_slot(const struct sums_group *group)
{
    return group->size > SUMS_FAN_OUT ? 10 * MINUTE : MINUTE;
}

/* To be freed. */
char *sums_path(const struct sums_group *group, enum sums_view view);

/* False if the file is missing, empty or damaged. */
bool sums_load(const struct sums_group *group, enum sums_view view, struct segment *ret);

/* Appends the bytes of a view's file. */
int sums_encode(const struct segment *view, struct buffer *bytes, struct error *error);

/* A view lists every event of its segments, but some do not add up, and their rows mean nothing. */
static inline bool sums_have_event(const struct segment *view, const struct event_row *event)
{
    return segment_covers_event(&view->info, event->name);
}

/* Between a sum and the columns of a sample. */
void sums_make_row(const struct stack_sum *sum, uint64_t values[static MAX_COLUMNS]);
struct stack_sum sums_read_row(const struct rows *rows, size_t index);
