/* Turns a report of coverage into RowBinary for the table coverage of schema/fleet.sql. */
#pragma once

#include "base/buffer.h"
#include "fleet/coverage_outbox.h"

#define COVERAGE_COLUMNS                                                                             \
    "day, host, id, origin, since, until, ended, seconds, wall_offset, scope, events, label_names, " \
    "label_values, loss_firsts, loss_lasts, loss_causes, loss_events, loss_counts"

/* A segment goes on for as long as its host is idle. Only so many of its last days are sent. */
#define COVERAGE_MOST_DAYS 32

/* Adds a row for each day of which there is news, and returns how many. There are none if the segment cannot
 * be read any more, which leaves its coverage unknown. */
size_t coverage_encode(const struct coverage_report *report, struct buffer *rows);
