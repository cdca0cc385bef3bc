/* Segments that some reader in this process found damaged. Readers change no files, so they leave the names
 * here for the keeper, if there is one. Any thread may call these. */
#pragma once

#include "base/vector.h"

/* Only a few are remembered; one that is forgotten comes back with its next reader. */
void suspects_add(const char *stem);
bool suspects_are_waiting(void);

/* The caller frees the stems. */
string_vector suspects_take(void);
