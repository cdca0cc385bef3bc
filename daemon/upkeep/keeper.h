/* The thread that looks after a store's finished segments: it seals them and sums them up. If there are
 * limits, it also enforces those, upgrades old segments and sets damaged ones aside. It touches the disk only
 * when a segment has ended, has expired or is suspect, or when the limits have changed. */
#pragma once

#include "segment/catalog.h"
#include "upkeep/store_limits.h"

struct keeper;

enum keeper_duty {
    KEEP_NOTHING, /* for a scratch folder */
    KEEP_SEALED,  /* for a run, which may be in a store that is not its own */
    KEEP_ALL,
};

/* Takes over catalog. debug_cache is the debuginfod cache's folder, or NULL; it is borrowed. downloads says
 * whether that can grow. Does nothing until it is woken. */
struct keeper *keeper_create(struct catalog *catalog, enum keeper_duty duty, const char *debug_cache,
                             bool downloads);

/* Seals what is left, but stops thinning after the segment at hand. */
void keeper_destroy(struct keeper *keeper);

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

/* Waits, and goes on with the work that it does a second at a time, until none is left. */
void keeper_catch_up(struct keeper *keeper);
