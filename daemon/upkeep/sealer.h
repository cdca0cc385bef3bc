/* Turns open segments that nobody writes any more into sealed ones. Being killed at any point loses nothing:
 * the open file goes only when the sealed one is on the disk. */
#pragma once

/* Seals all that it can, clears away leftovers, and logs what it cannot. */
void sealer_seal_folder(const char *folder);

/* Renames a damaged segment so that it is no longer read, and says why. Hold its lock. */
void sealer_set_aside(const char *stem, const char *suffix, const char *reason);
