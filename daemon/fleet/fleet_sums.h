/* Has the server add up the stacks of a question, with each row of samples counted once.
 *
 * A row may have been sent twice. FINAL leaves out the copies, but doubles the cost of adding up. So it is
 * kept for the segments that have copies and for the newest windows, which are still arriving. The other rows
 * are counted first and then added up without it. Rows are only ever added, so if both totals agree, no copy
 * came in between. Otherwise all is read again with FINAL. */
#pragma once

#include "fleet/fleet_sql.h"
#include "fleet/recorders.h"

#define FLEET_MAX_SUMS 4000000

struct fleet_sum {
    uint64_t group, stack, count, weight;
};

typedef VECTOR(struct fleet_sum) fleet_sums;

/* Gives one sum for each group and stack, or more than FLEET_MAX_SUMS if there are too many. Free the result
 * in any case. */
int fleet_sums_read(const struct clickhouse *server, const struct fleet_question *question,
                    const struct recorders *recorders, fleet_sums *ret, struct error *error);
