/* Profiled programs decide how many files the daemon holds. The last descriptors below the limit are kept
 * from them, so that it can always write its store and answer a client. */
#pragma once

#include "base/error.h"

/* Passes on the result of opening a file that will be held, or closes it and returns -EMFILE. */
int descriptors_ration(int fd);

/* Fails, with the remedy, unless the reserve and a few more are free. */
int descriptors_check(struct error *error);
