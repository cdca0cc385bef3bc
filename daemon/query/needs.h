/* What the reader of a cursor will look at. A source may leave the rest blank and add up across it, which is
 * what keeps an answer about a thousand hosts as small as one about a single host. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What must be told apart, besides events. */
enum detail {
    DETAIL_STACKS = 1 << 0,
    DETAIL_THREAD_NAMES = 1 << 1,
    DETAIL_PROCESS_NAMES = 1 << 2,
    DETAIL_PROCESSES = 1 << 3, /* with all that is known of them but their labels */
    DETAIL_UNITS = 1 << 4,
    DETAIL_HOSTS = 1 << 5,
    DETAIL_CGROUPS = 1 << 6,
    DETAIL_CONTAINERS = 1 << 7,
    DETAIL_LABELS = 1 << 8, /* all but those three and host */
};

/* Stacks under the names of their process and thread, as exports show them. */
#define DETAIL_PROFILE (DETAIL_STACKS | DETAIL_THREAD_NAMES | DETAIL_PROCESS_NAMES)

/* What a reader of sums does with them, where the details do not tell. */
enum sum_use {
    SUMS_FOR_STACKS,
    SUMS_FOR_FUNCTIONS,   /* costs by function: it takes sums of any role */
    SUMS_FOR_KERNEL_TIME, /* it asks only cursor_in_kernel() */
    SUMS_FOR_PROFILE,     /* it shows the ids of threads and processes, where the source has them */
};

struct needs {
    unsigned detail;     /* enum detail */
    size_t time_buckets; /* how finely the span is to be drawn; 0 if times do not matter */
    bool rates;          /* costs will be divided by the covered time, so they may be scaled to suit that */
    bool without_names;  /* stacks are read, but the names of their functions are not */
    bool sums;           /* it reads with cursor_next_sum(), so opening may prepare those */
    int64_t time_step;   /* instead of time_buckets: times may be added up between multiples of this */
    enum sum_use sum_use;
    bool tree_order; /* its answer is the same for any order of sums, so they may come as suits a call tree */
    bool only_functions; /* locations need no addresses or lines, which makes them far fewer */
};
