/* From the options of a command line to the parameters and the body of a request. */
#pragma once

#include "client/command.h"
#include "client/http.h"

/* Adds the options that are meant for the daemon, each as its enum option_kind says. */
int request_add_options(struct request *request, const struct arguments *arguments, struct error *error);
