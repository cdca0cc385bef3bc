/* Turns records into traces: follows processes and their mappings, and unwinds samples. It looks up no
 * names, which is slow, and is left to the symbolizer on another thread. */
#pragma once

#include "resolve/held_records.h"
#include "resolve/machine.h"
#include "runtime/runtime_set.h"

struct resolver;

/* Copies sink, and keeps machine. */
struct resolver *resolver_create(const struct trace_sink *sink, struct machine *machine);
void resolver_destroy(struct resolver *resolver);

struct record_sink resolver_sink(struct resolver *resolver);

/* For a live source: goes on with the samples that wait for reads of memory. Call it after delivering
 * records, when there are answers, and at the deadline of those that are held. */
void resolver_resume(struct resolver *resolver);
const struct held_records *resolver_held(const struct resolver *resolver);

/* Forgets what has ended. Call it about once a second, with the time up to which records have come and none
 * is held. */
void resolver_tick(struct resolver *resolver, int64_t now);

/* Its two parts: one that does not ask the system what is running, and one that does. */
void resolver_sweep(struct resolver *resolver, int64_t now);
void resolver_take_census(struct resolver *resolver, int64_t now);

/* Passes on the waits that are going on, up to a time to which records have come and none is held. Returns
 * how many there are. */
size_t resolver_advance_waits(struct resolver *resolver, int64_t now);

/* For a live source to poll. */
struct runtime_set *resolver_runtimes(const struct resolver *resolver);

/* For a live source to carry blocks into new segments. */
struct heap_tracker *resolver_heap(struct resolver *resolver);

/* Of those that it keeps track of. */
size_t resolver_process_count(const struct resolver *resolver);

/* The time of the latest sample of a process that has a runtime, or 0. */
int64_t resolver_last_runtime_sample(const struct resolver *resolver);
