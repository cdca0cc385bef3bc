/* The running daemon: one event loop, which samples and serves until it is told to stop. */
#pragma once

#include "config.h"

/* Returns 0 once it has stopped. If it could not start, or could not store all samples, returns a negative
 * errno value; or an exit status, if the reason has been logged already. */
int manager_run(const struct config *config, struct error *error);
