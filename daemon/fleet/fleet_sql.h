/* The queries that answer a selection from the tables of schema/fleet.sql. Each function returns text to be
 * freed. */
#pragma once

#include "query/needs.h"
#include "query/span.h"

/* Rows to leave out: of one event in one segment, with windows that start in the span. */
struct exclusion {
    uint64_t origin;
    const char *event;
    struct span span;
    u32_vector pids; /* empty for all */
};

/* Multiplies the weights of one event on one host. */
struct scaling {
    uint64_t id; /* as from fleet_sql_contributions() */
    double factor;
};

struct fleet_question {
    struct selection selection; /* stacks are left to the cursor, and the event only narrowed down */
    unsigned detail;            /* enum detail; the server adds up the rest */
    int64_t slot;               /* time is told apart in steps of this; 0 for not at all */
    VECTOR(struct exclusion) exclusions;
    VECTOR(struct scaling) scalings;
};

/* Its selection is borrowed. */
void fleet_question_free(struct fleet_question *question);

/* One row: UInt64 rows, UInt32 first window, UInt32 end of the last. */
char *fleet_sql_extent(const struct selection *selection);

/* A row for each group: UInt64 group; label names, label values, event, UInt8 kind, UInt8 unit, thread,
 * process, UInt32 pid, executable, host, cgroup, unit, container; UInt32 first window, UInt32 end of the
 * last, UInt32 longest window, UInt64 count, UInt64 weight. With DETAIL_STACKS those two may count a row
 * twice: the sums of the stacks have the right ones. */
char *fleet_sql_groups(const struct fleet_question *question, size_t limit);

/* Of the windows that start before a time, a row for each segment: UInt64 origin, UInt64 count, UInt8 whether
 * one of its rows is there twice. */
char *fleet_sql_copies(const struct fleet_question *question, int64_t until, size_t limit);

/* The rows of samples that are taken to have no copies. */
struct single_rows {
    int64_t until;
    u64_vector but_origins;
};

enum fleet_rows {
    ROWS_ALL,
    ROWS_SINGLE, /* if they do have copies, those count too */
    ROWS_OTHER,
};

/* Rows of four UInt64: group, group XOR stack, count, weight. */
char *fleet_sql_stack_sums(const struct fleet_question *question, const struct single_rows *singles,
                           enum fleet_rows which, size_t limit);

/* The rows of stacks or frames whose ids are in the table `wanted`. */
char *fleet_sql_definitions(const char *table, const char *columns, const struct selection *selection);

/* A row for each event of each segment: host, event, UInt64 origin, UInt64 id of the host, UInt64 id of the
 * host and event, UInt8 kind, UInt32 first window, UInt32 end of the last, UInt32 window. */
char *fleet_sql_contributions(const struct selection *selection, size_t limit);

/* For the origins in the table `wanted`, rows of two UInt64: origin, pid. */
char *fleet_sql_processes(const struct selection *selection, size_t limit);

/* For the hosts in the table `wanted`, a row for each segment near the selection, and some that join those up
 * to a day before or after it: host, events, UInt8 enum label_match, UInt64 origin, UInt64 since, UInt64
 * until, UInt8 ended, UInt32 window, Int64 wall offset, Int64 scope, UInt8 whether it lost samples. */
char *fleet_sql_stretches(const struct selection *selection, size_t limit);

/* For those hosts too: UInt64 minute, cause, event, UInt64 first time, UInt64 last time, UInt64 count. */
char *fleet_sql_losses(const struct selection *selection, size_t limit);
