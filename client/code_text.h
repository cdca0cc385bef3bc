/* Completes a reply of /v1/source with the text of its files, as docs/api.md describes. */
#pragma once

#include <jansson.h>

#include "client/code_file.h"

/* Gives each file read_from and warning. One that can be read also gets the text of its lines, and the lines
 * around them that cost nothing. */
void code_text_add(json_t *reply, const struct code_folders *folders);
