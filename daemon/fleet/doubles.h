/* Two daemons on one host may sample the same process, and both ship it. While they overlap, an answer takes
 * that process from the one that samples the whole host, or else from the one whose segment began first. */
#pragma once

#include "fleet/fleet_sql.h"
#include "fleet/recorders.h"

/* Adds exclusions to the question, which borrow from recorders, and sentences for the user to notes. */
int doubles_exclude(const struct clickhouse *server, const struct recorders *recorders,
                    struct fleet_question *question, string_vector *notes, struct error *error);
