/* A progress bar on stderr, if that is a terminal. */
#pragma once

#include "base/macros.h"

struct progress {
    bool enabled, shown;
    int64_t last_drawn;
};

struct progress progress_create(void);

/* Cheap, as it draws ten times a second at most. total is 0 if it is unknown. */
void progress_show(struct progress *progress, uint64_t bytes, uint64_t total, uint64_t samples);

/* Before anything else is written. */
void progress_clear(struct progress *progress);
