/* This machine, as its /proc, its files and its running kernel describe it. */
#pragma once

#include "collect/collector.h"
#include "resolve/machine.h"

/* Keeps the collector that its records come from. If that is NULL, the records are taken to be complete.
 * Copies traces, the sink of its resolver. */
struct machine *live_machine_create(struct collector *collector, const struct trace_sink *traces);
void live_machine_destroy(struct machine *machine);

/* Reads the kernel's symbols now, because during a later pause a short process could come and go. */
void live_machine_load_kernel(struct machine *machine);
