/* Allocation that does not fail: running out of memory ends the process. Check a size that comes from
 * input before passing it here. */
#pragma once

#include <stdlib.h>

#include "base/macros.h"

void *xmalloc(size_t size) __attribute__((malloc, returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((malloc, returns_nonnull));
void *xmemdup(const void *data, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF(1) __attribute__((returns_nonnull));

#define NEW(type) ((type *)xcalloc(1, sizeof(type)))

/* Frees *field and puts a copy of text, or NULL, in its place. */
void replace_string(char **field, const char *text);

static inline void freep(void *variable)
{
    free(*(void **)variable);
}

#define AUTO_FREE CLEANUP(freep)

/* The containers of this folder hold their memory through memory_resize(), which keeps a balance for each
 * thread. That is how a query is held to its cap without every format counting bytes. New bytes are not
 * cleared; a new_size of 0 frees. */
void *memory_resize(void *block, size_t old_size, size_t new_size);
int64_t memory_thread_balance(void);

/* Between joining and leaving, a thread's balance also counts towards one sum for the process. */
void memory_pool_join(void);
void memory_pool_leave(void);

/* That sum; 0 for a thread that has not joined. */
int64_t memory_pool_balance(void);
