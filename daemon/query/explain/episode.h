/* What explain reports. It points into the explanation that holds it. */
#pragma once

#include "query/explain/names.h"

enum episode_kind {
    EPISODE_SPIKE,
    EPISODE_STEP,
    EPISODE_LEAK,
};

enum cause {
    CAUSE_CODE, /* one call path grew against the others */
    CAUSE_LOAD, /* they grew alike */
    CAUSE_NEW,  /* the workload was idle before, or not there */
};

typedef VECTOR(struct name) name_vector;

struct host_rise {
    const char *name;
    double rate;
};

struct episode {
    enum episode_kind kind;
    enum cause cause;
    struct span span; /* it ends with the history if it goes on */
    bool goes_on;
    struct span start; /* within which it began */
    int64_t restart;   /* of its process, within that; or 0 */
    struct span base;  /* what it was compared with */

    size_t workload;
    const struct stored_thread *thread;      /* the one that had most of it */
    const struct stored_thread *base_thread; /* NULL if the base has no samples */

    name_vector path;  /* the outermost first, down to the function that accounts for it; may be empty */
    name_vector below; /* the callees that hold most of it */
    bool has_other_callers;

    double excess;         /* weight; of the heap, bytes */
    double rate;           /* that for each second; of the heap, the bytes at once unless it is a leak */
    double rise;           /* as a part of what the workload would have cost; infinite if that is nothing */
    unsigned earlier_days; /* on which the same happened at this time of day */

    string_vector changes;
    VECTOR(struct host_rise) hosts; /* the worst first */
    size_t host_count;              /* that have the workload */
};

typedef VECTOR(struct episode) episode_vector;

/* A cost that only went to another function. */
struct move {
    int64_t time;
    const struct stored_thread *thread;
    const char *from; /* NULL if it has no one origin */
    const char *to;
};

#define MOST_SENSITIVITIES 10

/* How small a change would have been found, in one of the costliest workloads. */
struct sensitivity {
    const struct stored_thread *thread;
    double rise; /* as a part of the workload */
    double rate;
};

struct findings {
    episode_vector episodes;
    VECTOR(struct move) moves;
    VECTOR(struct sensitivity) sensitivities;
    VECTOR(const struct stored_thread *) bursty; /* of workloads whose bursts are too many to be episodes */
};

void episode_free(struct episode *episode);
void findings_free(struct findings *findings);

/* Appends more, and frees it. */
void findings_take(struct findings *findings, struct findings *more);

static inline const struct name *episode_function(const struct episode *episode)
{
    return episode->path.count > 0 ? &episode->path.items[episode->path.count - 1] : NULL;
}

/* The same rush at the same hour each day is no episode. */
static inline bool episode_is_daily_swing(const struct episode *episode)
{
    return episode->cause == CAUSE_LOAD && episode->earlier_days > 0 &&
           (episode->rise < 2 || episode->kind == EPISODE_STEP);
}

/* Whether one's function is on the other's path. */
bool episodes_share_path(const struct episode *a, const struct episode *b);

/* Replaces path with the names from a tree's root down to a node, as they were at some time. */
void episode_trace(const struct trie *tree, uint32_t node, struct names *names, int64_t time,
                   name_vector *path);
