/* The only ways in which text enters a query of ClickHouse. */
#pragma once

#include "base/buffer.h"

void sql_add_literal(struct buffer *sql, const char *text);

/* Adds the literal of a regular expression that matches what fnmatch() would. */
void sql_add_glob(struct buffer *sql, const char *glob);
