/* This machine, as its /proc, its files and its running kernel describe it. */
#pragma once

#include "resolve/machine.h"

struct machine *live_machine_create(void);
void live_machine_destroy(struct machine *machine);

/* Reads the kernel's symbols now, because during a later pause a short process could come and go. */
void live_machine_load_kernel(struct machine *machine);
