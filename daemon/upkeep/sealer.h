/* Turns open segments that nobody writes any more into sealed ones. Being killed at any point loses nothing:
 * the open file goes only when the sealed one is on the disk. */
#pragma once

#include "segment/segment.h"

/* Writes the sealed file, from all of the open one as the caller has it in memory. Hold its lock. */
int sealer_seal(const char *folder, const char *stem, struct segment *segment, struct error *error);

/* Seals all that it can, clears away leftovers, and logs what it cannot. */
void sealer_seal_folder(const char *folder);

/* Renames a damaged segment so that it is no longer read, and says why. Hold its lock. */
void sealer_set_aside(const char *stem, const char *suffix, const char *reason);
