/* Fitting a configuration to a daemon that has been running for a while. */
#pragma once

#include "config.h"

/* Reads the settings again. Fails, with nothing to free, if they are wrong or need a restart. */
int reload_read(int argc, char **argv, const struct config *running, struct config *ret, struct error *error);
