/* What to do next with a new run. */
#pragma once

#include <stdbool.h>

/* Says that so many samples were recorded or imported, and gives the command that exports them. */
void hint_print_export(const char *verb, long long samples, const char *store, long long run, bool has_heap);
