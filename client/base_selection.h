/* The value of --base: a second selection, written as on a command line. */
#pragma once

#include "client/http.h"

/* Adds its options to the request, with BASE_PREFIX before their names. Fails with -EINVAL. */
int request_add_base(struct request *request, const char *text, struct error *error);
