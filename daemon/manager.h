/* The running daemon: one event loop, which samples and serves until it is told to stop. */
#pragma once

#include "config.h"

/* Returns once it has stopped, 0; or if it could not start, a negative errno value, or else an exit status
 * when the reason has been logged. */
int manager_run(const struct config *config, struct error *error);
