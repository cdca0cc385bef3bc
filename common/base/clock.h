/* Times and durations are nanoseconds in an int64_t. Wall times count from the Unix epoch. */
#pragma once

#include "base/macros.h"

#define MICROSECOND INT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

int64_t clock_monotonic(void);
int64_t clock_wall(void);

/* The CPU time of a process with all its threads, past and present; -1 if there is no such process. */
int64_t clock_of_process(uint32_t pid);

/* That of the calling thread. */
int64_t clock_of_thread(void);

/* How long the machine has slept since it started, which monotonic time leaves out. */
int64_t clock_time_asleep(void);

/* What to add to a monotonic time to get a wall time. It changes only when the wall clock is stepped or
 * the machine has slept. */
int64_t clock_wall_offset(void);
