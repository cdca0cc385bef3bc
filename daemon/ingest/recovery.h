/* Samples are committed before their names, so a writer that is killed leaves its last ones without. This
 * names them afterwards, from those files that are still at their paths and are still the same. */
#pragma once

#include "symbols/symbolizer.h"

/* On the symbolizer's thread, before the keeper first wakes. Seals the segments that it names, and leaves the
 * others, and any that it fails at, to the keeper. */
void recovery_name_folder(const char *folder, struct symbolizer *symbolizer);
