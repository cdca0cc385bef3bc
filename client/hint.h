/* What to do next with a new run. */
#pragma once

#include <stdbool.h>

/* Says that so many samples were recorded or imported, and gives the commands that show and export them. */
void hint_print(const char *verb, long long samples, const char *store, long long run, bool has_heap);
