/* Downloads debug files from debuginfod servers. libdebuginfod, and with it curl and a TLS library, is
 * loaded only when the first file is asked for. */
#pragma once

#include "base/macros.h"

/* libdebuginfod takes its settings from the environment alone, which is not safe to change beside other
 * threads. So a program with threads calls this before it starts them. cache may be NULL. */
void debug_server_configure(const char *urls, const char *cache);

/* Returns a descriptor or a negative errno value. One thread at a time. */
int debug_server_fetch(const char *urls, const char *cache, const uint8_t *build_id, size_t size);
