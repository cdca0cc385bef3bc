/* The server's sums, as a segment in memory for an ordinary cursor to read. Each group becomes a thread of a
 * process of its own, with all its labels, and each sum a sample with a count above 1. */
#pragma once

#include "base/hash_map.h"
#include "base/reader.h"
#include "query/span.h"

struct answer_group {
    uint32_t thread, event;
    int64_t first_time, last_time;
    uint64_t count, weight;
    bool has_sums;
};

struct answer_sum {
    int64_t time;
    uint32_t thread, event, stack;
    uint64_t count, weight;
};

/* A zeroed answer is empty. */
struct answer {
    VECTOR(struct answer_group) groups;
    struct hash_map group_ids; /* positions in groups, from 1 */
    struct segment *segment;   /* NULL until there is a group */
    VECTOR(struct answer_sum) sums;
    int64_t longest_window;
    bool has_heap;
};

void answer_free(struct answer *answer);

/* Reads the rows of fleet_sql_groups() to their end. False if they are malformed. */
bool answer_add_groups(struct answer *answer, struct reader *rows);

/* Before any sum is added: says that other segments will tell the coverage, which lies within this span.
 * Windows can reach beyond it, and are cut. */
void answer_set_coverage(struct answer *answer, struct span covered);

/* NULL if there is none with this id. */
struct answer_group *answer_find_group(const struct answer *answer, uint64_t id);

/* stack is a node of the segment. */
void answer_add_sum(struct answer *answer, struct answer_group *group, uint32_t stack, uint64_t count,
                    uint64_t weight);

/* Packs the sums and hands over the segment. False if it makes no sense. Free the list either way. */
bool answer_finish(struct answer *answer, segment_list *ret);
