/* Adds the segments of a scratch store to another store as one new run, all of them or none. */
#pragma once

#include "base/error.h"

/* Fails if the store plainly could not take a run, so that no work is done for nothing. Touches nothing. */
int run_transfer_check(const char *store, struct error *error);

/* Seals copies, and creates the store if need be. proceed is asked between segments, and if it returns false
 * this fails with -ECANCELED. After any failure the store is as it was. */
int run_transfer(const char *scratch, const char *store, bool (*proceed)(void *context), void *context,
                 uint32_t *ret_run, struct error *error);
