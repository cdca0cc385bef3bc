/* What other commands use of export. */
#pragma once

#include "client/destination.h"
#include "client/source.h"

extern const struct option_spec export_options[];

/* Sends a request to /v1/export, commits the reply to the destination, and reports the notes. */
int export_fetch(struct source *source, const struct request *request, struct destination *destination,
                 struct error *error);
