/* The way from the parent's fork() to a running manager without privilege. */
#pragma once

#include "config.h"

/* In the parent: makes the store's folder, whose owner the child will be. */
int child_prepare(const struct config *config, struct error *error);

/* In the child. Returns when it has stopped. */
int child_run(const struct config *config, int channel, struct error *error);
