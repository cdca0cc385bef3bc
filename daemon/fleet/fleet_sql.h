/* The queries that answer a selection from the tables of schema/fleet.sql. Each function returns text to be
 * freed. */
#pragma once

#include "query/needs.h"
#include "query/selection.h"

struct fleet_question {
    struct selection selection; /* its binary is left to the cursor, and its event only narrowed down */
    unsigned detail;            /* enum detail; the server adds up the rest */
    int64_t slot;               /* time is told apart in steps of this; 0 for not at all */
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
