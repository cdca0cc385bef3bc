/* Samples are committed before their names, so a writer that is killed leaves its last ones without. This
 * names them afterwards, from those files that are still at their paths and are still the same. */
#pragma once

#include "segment/segment.h"
#include "symbols/symbolizer.h"

/* On the symbolizer's thread, before the keeper first wakes. Seals the segments that it names, and leaves the
 * others, and any that it fails at, to the keeper. */
void recovery_name_folder(const char *folder, struct symbolizer *symbolizer);

/* Has no image unless the file is the one that was sampled. A debug file may still be found by build ID. */
struct binary *recovery_reopen_binary(const struct binary_row *row);
