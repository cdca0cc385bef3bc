/* Tracepoint numbers. */
#pragma once

/* See host_find_tracepoint(). */
int tracefs_find_tracepoint(const char *name);
