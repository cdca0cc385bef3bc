/* Shares the work of one large query among a few threads. */
#pragma once

#include "base/macros.h"

#define CREW_MOST 4

/* How many threads are worth having for so many samples. */
size_t crew_size(uint64_t samples);

/* Calls work for each member from 0 up to size, and waits for them all. Member 0 is the calling thread. */
void crew_run(size_t size, void (*work)(void *context, size_t member), void *context);
