/* Names that come later, in the fleet store. A frame's id is a hash of its names, so its row stays as it is.
 * Better names are another row of frames, without a path, whose id is a hash of the build ID and address
 * alone. It serves every host that ran that build, and a host that sends the poorer frame again cannot undo
 * it. */
#pragma once

#include "base/hash.h"
#include "fleet/endpoint.h"
#include "ingest/late_names.h"

static inline uint64_t fleet_names_id(const char *build_id, uint64_t address)
{
    return hash_text(build_id, address);
}

/* The enum symbol_detail of a row of frames. */
#define FRAME_DETAIL_SQL \
    "toUInt8(multiIf(names[-1] = '', 0, length(names) > 1 OR lines[1] > 0 OR declared_lines[-1] > 0, 2, 1))"

/* The builds of which some frame lacks lines: each name is a build ID, and its value one of its paths. */
int fleet_names_list_builds(const struct endpoint *endpoint, const atomic_bool *cancelled, param_list *ret,
                            struct error *error);

/* Adds what can be found for those frames, to each day that has them, and counts the addresses. */
int fleet_names_add(const struct endpoint *endpoint, const atomic_bool *cancelled, struct late_names *names,
                    uint64_t *count, struct error *error);
