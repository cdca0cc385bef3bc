/* The running daemon: one event loop, which samples and serves until it is told to stop. */
#pragma once

#include "config.h"

/* Takes over the listening socket. Returns when the daemon has stopped, or could not start. */
int manager_run(const struct config *config, int listener, struct error *error);
