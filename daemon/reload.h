/* Fitting a configuration to a daemon that has been running for a while. */
#pragma once

#include "config.h"

/* Reads the settings again. Fails, with nothing to free, if they are wrong or need a restart. */
int reload_read(int argc, char **argv, const struct config *running, struct config *ret, struct error *error);

/* Takes out of the scope, with a warning, the processes that have ended since the settings were read, at this
 * time after boot. A scope that has nothing left samples nothing, rather than the whole host. */
void reload_drop_ended_targets(struct config *config, int64_t since);
