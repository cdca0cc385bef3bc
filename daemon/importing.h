/* The way from a recording to the store: reader, resolver and recorder. They fill a scratch store in TMPDIR,
 * which `convert` serves as it is, and `import` adds to the real one only when it is whole. */
#pragma once

#include <event2/event.h>
#include <jansson.h>

#include "config.h"

struct importing;

/* Reads PRIVATE_FD_INPUT to its end. It runs base now and then, and fails with -ECANCELED if that is broken
 * off. Keeps config. */
int importing_run(struct event_base *base, const struct config *config, struct importing **ret,
                  struct error *error);

/* Deletes the scratch store. */
void importing_destroy(struct importing *importing);

/* The folder that holds what was imported. */
const char *importing_store(const struct importing *importing);
void importing_describe(const struct importing *importing, json_t *status);
