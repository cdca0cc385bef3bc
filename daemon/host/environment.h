/* Picks the one variable that perfconv reads out of a process's environment. The rest may hold secrets, and
 * never leaves the privileged side. */
#pragma once

#include <stdint.h>

/* See host_open_labels(). */
int environment_open_labels(uint32_t pid);
