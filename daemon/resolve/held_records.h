/* Samples that wait for reads of their process's memory, each for at most TARGET_PATIENCE. The later records
 * of that process queue behind them, so each process keeps its order, and no other waits. They reach the
 * store after newer samples of other processes, which it allows. */
#pragma once

#include "model/record.h"

struct held_records;

struct held_services {
    void *context;

    /* Whether a sample can be resolved now. It is asked again after each answer, until it can. */
    bool (*is_ready)(void *context, const struct record *record);
    void (*deliver)(void *context, const struct record *record);
};

struct held_records *held_records_create(const struct held_services *services);
void held_records_destroy(struct held_records *held);

/* Delivers the record now, or else holds it for later and returns true. */
bool held_records_add(struct held_records *held, const struct record *record);

/* Delivers those that have become ready, or have waited for too long. */
void held_records_resume(struct held_records *held);

/* The time of the oldest, and the time by which to resume even without an answer. INT64_MAX if none is held.
 */
int64_t held_records_since(const struct held_records *held);
int64_t held_records_deadline(const struct held_records *held);
