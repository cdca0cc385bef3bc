/* The way from the parent's fork() to a running manager without privilege. */
#pragma once

#include "config.h"

/* In the child. Makes the store's folder, and becomes its owner. Returns when it has stopped. */
int child_run(struct config *config, int channel, struct error *error);
