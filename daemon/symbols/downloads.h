/* A source of debug files that fetches them from debuginfod servers. It has a thread of its own for that, so
 * whoever asks can go on without the file. Any thread may call these. */
#pragma once

#include "symbols/debug_source.h"

struct downloads;

/* Keeps the pointers. urls are separated by spaces, and cache is a folder. ended() is called on that thread
 * after each download, whether or not it succeeded. */
struct downloads *downloads_create(const char *urls, const char *cache, void (*ended)(void *context),
                                   void *context);

/* Finishes those that were asked for. */
void downloads_destroy(struct downloads *downloads);

struct debug_source downloads_source(struct downloads *downloads);

/* Waits for those that were asked for. False once the thread has been busy for patience nanoseconds, counting
 * from before the call, so a slow server costs that much only once. */
bool downloads_wait(struct downloads *downloads, int64_t patience);
