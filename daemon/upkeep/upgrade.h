/* Rewrites a daemon's sealed segments of an earlier format in today's. Each keeps its name and gives the same
 * answers, and is replaced whole, so being killed at any point loses nothing. Runs and renamed files are
 * their owner's, and stay as they are. */
#pragma once

#include "segment/catalog.h"

/* Works for about a second, so that sealing is never held up for long. Returns how long to wait before the
 * next call, or INT64_MAX if nothing is left to do. */
int64_t upgrade_some_segments(struct catalog *catalog);
