/* What the commands about one function, calls and source, have in common. */
#pragma once

#include <jansson.h>

#include "client/command.h"
#include "client/table.h"

/* Asks a route about the command's operand, and prints the notes. */
int function_command_ask(const struct arguments *arguments, const char *path, json_t **ret,
                         struct error *error);

/* Says what the selection cost, and what the function cost. */
void function_command_add_heading(const json_t *reply, const struct screen *screen, struct buffer *out);

/* Two cells: a cost, and its share of the function's total. */
void function_command_add_cost(struct table *table, const json_t *reply, enum style style, double cost);
