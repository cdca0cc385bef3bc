/* Writes traces into a store. The caller's thread only interns them. Three others do all that can be slow,
 * each without holding up the one before:
 *
 *     writer   commits rows to the open segment
 *     namer    symbolizes new locations, and passes their names to the writer
 *     keeper   seals finished segments, and enforces the limits
 *
 * The thread that creates a recorder owns it. Only the calls from recorder_limits() on are for others too.
 *
 * A commit that fails is tried again, and new samples are counted as lost until it succeeds.
 *
 * The store's coverage runs from the first time that the recorder is told, by a trace or a call, to the last.
 */
#pragma once

#include "base/error.h"
#include "base/params.h"
#include "ingest/naming.h"
#include "ingest/totals.h"
#include "upkeep/store_limits.h"

struct recorder_options {
    const char *folder;
    const char *title; /* of a new run; NULL for a daemon's data */
    const char *host;
    const param_list *labels;
    int64_t wall_offset;
    int64_t start_time; /* on the traces' clock; 0 if that is this machine's */
    bool has_wall_clock, has_times;
    const char *events; /* this and the next are as covered_events and covered_scope in schema/segment.sql */
    int64_t scope;
    bool is_proven;    /* the folder has worked before, so any failure to write it is outlasted */
    bool patient;      /* the source can wait, so nothing is shed when the store falls behind */
    bool scratch;      /* the folder will not outlast the process, so nothing is synced or sealed */
    int64_t time_unit; /* times are rounded down to this, which makes them smaller to store */
    struct store_limits limits;
    struct naming_options names;

    /* Called before a segment's first trace, to give the sink the heap blocks that are live. May be NULL. */
    void (*carry)(void *context, int64_t time);

    /* Called as a segment ends, to give the sink the waits that are going on. May be NULL. */
    void (*finish)(void *context, int64_t time);
    void *carry_context; /* of both */
};

struct recorder;

/* Keeps the pointers in options. Creates the folder, and the first segment. */
int recorder_create(const struct recorder_options *options, struct recorder **ret, struct error *error);

/* Stores and seals everything. Returns how many samples could not be stored. */
uint64_t recorder_destroy(struct recorder *recorder);

struct trace_sink recorder_sink(struct recorder *recorder);

/* Commits if it is time to. now is on the traces' clock. Call it at least twice a second. */
void recorder_tick(struct recorder *recorder, int64_t now);

/* Stands in for a tick at which no commit is due, so that the caller need not fetch its traces. False if one
 * is.
 */
bool recorder_skip_tick(struct recorder *recorder, int64_t now);

/* Says only that sampling has gone on until now. */
void recorder_cover(struct recorder *recorder, int64_t now);

/* Commits at once. The second lets time in which nothing happened wait for its turn. */
void recorder_flush(struct recorder *recorder);
void recorder_flush_samples(struct recorder *recorder);

struct store_limits recorder_limits(const struct recorder *recorder);

/* Returns false, and the reason, if the last commit failed. */
bool recorder_can_write(struct recorder *recorder, struct error *error);

/* Waits until all that was flushed is stored with its names. If names take longer than
 * timeout, or wait for a slow download, returns false once the samples are. */
bool recorder_settle(struct recorder *recorder, int64_t timeout);

/* The same, but waits for no names if the samples before a wall time have theirs. */
bool recorder_settle_until(struct recorder *recorder, int64_t until, int64_t timeout);

/* Gives the open segment the names from debug files that have come, and waits until all others are sealed. */
void recorder_name_again(struct recorder *recorder, struct name_gains *gains);
struct debug_source recorder_debug_source(struct recorder *recorder);

/* Has the limits enforced, after something else has written to the folder. */
void recorder_make_room(struct recorder *recorder);

uint32_t recorder_run(const struct recorder *recorder);

/* Losses that the store does not know of, because it cannot be written. */
uint64_t recorder_unstored_losses(const struct recorder *recorder);

struct sample_totals recorder_totals(struct recorder *recorder);
