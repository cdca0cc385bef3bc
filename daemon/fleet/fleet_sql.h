/* The queries that answer a selection from the tables of schema/fleet.sql. Each function returns text to be
 * freed. */
#pragma once

#include "query/selection.h"

/* What an answer tells apart, besides events. The server adds up the rest, which is what keeps an answer
 * about a thousand hosts as small as one about a single host. */
enum fleet_detail {
    FLEET_STACKS = 1 << 0,
    FLEET_THREAD_NAMES = 1 << 1,
    FLEET_PROCESS_NAMES = 1 << 2,
    FLEET_PROCESSES = 1 << 3, /* with all that is known of them, and their labels unless FLEET_STACKS */
    FLEET_UNITS = 1 << 4,
    FLEET_HOSTS = 1 << 5,
};

struct fleet_question {
    struct selection selection; /* its binary is left to the cursor, and its event only narrowed down */
    unsigned detail;
    int64_t slot; /* time is told apart in steps of this; 0 for not at all */
};

/* One row: UInt64 rows, UInt32 first window, UInt32 end of the last. */
char *fleet_sql_extent(const struct selection *selection);

/* A row for each group: UInt64 group; label names, label values, event, UInt8 kind, UInt8 unit, thread,
 * process, UInt32 pid, executable, host, cgroup, unit, container; UInt32 first window, UInt32 end of the
 * last, UInt32 longest window, UInt64 count, UInt64 weight. */
char *fleet_sql_groups(const struct fleet_question *question, size_t limit);

/* Rows of four UInt64: group, stack, count, weight. */
char *fleet_sql_stack_sums(const struct fleet_question *question, size_t limit);

/* The rows of stacks or frames whose ids are in the table `wanted`. */
char *fleet_sql_definitions(const char *table, const char *columns, const struct selection *selection);
