/* The thread that looks after a store's finished segments: it seals them and, if there are limits, enforces
 * those, upgrades old segments and sets damaged ones aside. It touches the disk only when a segment has
 * ended, has expired or is suspect, or when the limits have changed. */
#pragma once

#include "segment/catalog.h"
#include "upkeep/store_limits.h"

struct keeper;

/* Takes over catalog. debug_cache is the debuginfod cache's folder, or NULL; it is borrowed. downloads says
 * whether that can grow. Does nothing until it is woken. */
struct keeper *keeper_create(struct catalog *catalog, const char *debug_cache, bool downloads);

/* Seals what is left, but stops thinning after the segment at hand. */
void keeper_destroy(struct keeper *keeper);

/* Before it is first woken: from now on it leaves the folder alone. */
void keeper_disable(struct keeper *keeper);

void keeper_set_limits(struct keeper *keeper, const struct store_limits *limits);

/* Tells the steady time, and wakes the keeper if something is due. Does not wait. */
void keeper_tick(struct keeper *keeper, int64_t now);

/* These are for any thread. The keeper is told of bytes as they are written to open segments, and is woken
 * with the same number when such a segment has ended. */
void keeper_expect(struct keeper *keeper, uint64_t bytes);
void keeper_wake(struct keeper *keeper, uint64_t bytes);

/* Whether writing more, before the keeper has made room, could pass the limit. */
bool keeper_is_behind(struct keeper *keeper);
void keeper_wait(struct keeper *keeper);
