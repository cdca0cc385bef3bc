/* What a whole store holds, and what went wrong in it, from what its segments say of themselves. */
#pragma once

#include "model/problem.h"
#include "segment/catalog.h"

struct problem_count {
    enum problem problem;
    char *subject; /* a binary's path, or "" */
    uint64_t count;
};

typedef VECTOR(struct problem_count) problem_counts;

struct run_summary {
    uint32_t run;
    char *title;                   /* the command recorded, or the file imported */
    int64_t first_time, last_time; /* 0 if it has no samples */
    uint64_t samples;
};

struct store_summary {
    uint64_t bytes; /* of every file in the folder */
    size_t segments;
    uint64_t samples;
    int64_t first_time, last_time; /* wall; 0 if there are no samples */
    int64_t first_full_time;       /* wall; no later sample is thinned; 0 if the newest are */
    size_t thinned_segments;
    VECTOR(struct run_summary) runs; /* in order */
    problem_counts problems;
    string_vector warnings; /* about segments that cannot be read */
};

int store_summarize(struct catalog *catalog, struct store_summary *ret, struct error *error);
void store_summary_free(struct store_summary *summary);
