/* The pprof format, for a caller that was asked for a window of time. */
#pragma once

#include "export/format.h"

struct pprof_window {
    struct cursor *cursor;            /* narrowed to one event; NULL if the window has no samples */
    const struct stored_event *event; /* that event, or what it would have been */
    int64_t start, duration;          /* the profile states these, wherever its samples lie */
};

/* Leaves flushing the output to the caller. */
int pprof_write_window(const struct pprof_window *window, struct output *output, struct error *error);
