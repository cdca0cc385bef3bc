/* One coverage for an answer about many hosts, each with gaps of its own.
 *
 * The fleet is covered whenever any of those hosts was sampling. A host's gap is the time between two of its
 * segments. Before its first and after its last it may not have existed, so it adds nothing then: a host that
 * replaces another must not double the cores.
 *
 * A single covered time cannot make every host's rate right. So for readers of rates, the weights of a host
 * are scaled up by the part of the fleet's covered time that falls into its gaps. */
#pragma once

#include "fleet/fleet_sql.h"
#include "fleet/recorders.h"

struct covered_event {
    uint32_t event;    /* in the texts of recorders */
    span_vector spans; /* in order, and apart */
};

/* A zeroed one is unknown. */
struct fleet_coverage {
    const struct recorders *recorders;
    bool known; /* every host has reported its coverage */
    VECTOR(struct covered_event) events;
    struct span covered;    /* from the first moment of those to the last */
    struct span windows;    /* what the selection's times come to, in whole windows */
    bool is_still_arriving; /* up to the end of that, as some host has yet to report */
};

/* Adds sentences for the user to notes, and with rates, scalings to the question. Keeps recorders. */
void fleet_coverage_measure(const struct recorders *recorders, bool rates, struct fleet_question *question,
                            struct fleet_coverage *ret, string_vector *notes);
void fleet_coverage_free(struct fleet_coverage *coverage);

/* Adds segments without samples, from which a cursor works out the covered time, the gaps and the losses. */
void fleet_coverage_add_segments(const struct fleet_coverage *coverage, segment_list *segments);
