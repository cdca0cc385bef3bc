/* Tells the BPF programs which processes run interpreters. See host.h. */
#pragma once

#include "base/macros.h"

/* Keeps a copy of the descriptor of the sampler's map of interpreters, in place of any other. */
void interpreter_use_map(int fd);

/* kinds has the bit 1 << kind for each enum code_kind that may be read. At first all may. Call it before the
 * opener starts. */
void interpreter_allow(unsigned kinds);

int interpreter_attach(uint32_t pid, uint64_t address);
