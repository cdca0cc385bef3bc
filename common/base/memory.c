#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"

static _Thread_local int64_t balance;
static _Thread_local bool in_pool;
static _Atomic int64_t pool_balance;

static void *checked(void *block)
{
    if (!block) {
        log_error("out of memory");
        abort();
    }
    return block;
}

void *xmalloc(size_t size)
{
    return checked(malloc(MAX(size, 1)));
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *xmemdup(const void *data, size_t size)
{
    void *copy = xmalloc(size);

    return size > 0 ? memcpy(copy, data, size) : copy;
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
    return checked(strndup(text, length));
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

void replace_string(char **field, const char *text)
{
    char *copy = text ? xstrdup(text) : NULL;

    free(*field);
    *field = copy;
}

/* A query's large tables are read at random, and with small pages most of those reads miss the TLB too.
 * Others do without, since a huge page is resident as a whole. */
static void *with_huge_pages(void *block, size_t size)
{
    size_t lead = (uintptr_t)block % (size_t)getpagesize();

    if (in_pool && size >= 2 * MIB)
        (void)madvise((uint8_t *)block - lead, lead + size, MADV_HUGEPAGE);
    return block;
}

void *memory_resize(void *block, size_t old_size, size_t new_size)
{
    int64_t change = (int64_t)new_size - (int64_t)old_size;

    balance += change;
    if (in_pool)
        pool_balance += change;
    if (new_size > 0)
        return with_huge_pages(checked(realloc(block, new_size)), new_size);
    free(block);
    return NULL;
}

int64_t memory_thread_balance(void)
{
    return balance;
}

void memory_pool_join(void)
{
    in_pool = true;
    pool_balance += balance;
}

void memory_pool_leave(void)
{
    in_pool = false;
    pool_balance -= balance;
}

int64_t memory_pool_balance(void)
{
    return in_pool ? pool_balance : 0;
}
