/* The files in which runtimes name their generated code. See host.h. */
#pragma once

#include "host/host.h"

int runtime_watch(uint32_t pid);
int runtime_unwatch(int ticket);
int runtime_open_perf_map(int ticket);
int runtime_open_jitdump(int ticket, const struct mapped_file *file);
