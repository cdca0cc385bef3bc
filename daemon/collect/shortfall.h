/* Counts the samples that sampling by pid misses. There each thread has a timer of its own on each CPU, which
 * starts from zero, so the last part of a period is never sampled, and a thread that is shorter not at all.
 * The kernel does not report that; it shows only against its account of CPU time. */
#pragma once

#include "collect/attachment.h"
#include "collect/event_plan.h"

struct shortfall;

/* Call it as sampling begins. NULL if the scope has no pids, or the plan no clock. Keeps the arguments. */
struct shortfall *shortfall_create(const struct scope *scope, const struct event_plan *plan, int cpu_count,
                                   const struct attachment *attachment);
void shortfall_destroy(struct shortfall *shortfall);

/* Takes every record. */
void shortfall_apply(struct shortfall *shortfall, const struct record *record);

/* Reads the kernel's account, if that is due or urgent. Call it before a drain, so that every sample of the
 * time that it reads is then seen. */
void shortfall_read(struct shortfall *shortfall, bool is_urgent);

/* After that drain: the samples that are missing and have not been reported yet. */
uint64_t shortfall_take(struct shortfall *shortfall);
