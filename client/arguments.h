/* Command lines, read and explained from the commands' tables of options. */
#pragma once

#include "client/command.h"

/* Adds to arguments from argv[1] on. Without a command it takes the common options, and the operands are
 * the command's name and all that follows. Fails with -EINVAL. */
int arguments_parse(struct arguments *arguments, int argc, char **argv, struct error *error);
void arguments_free(struct arguments *arguments);

/* NULL if the command has no such option. */
const struct option_spec *option_find(const struct command *command, const char *name);

/* The options of a command, or with NULL the common ones, on stdout. */
void options_print(const struct command *command);
