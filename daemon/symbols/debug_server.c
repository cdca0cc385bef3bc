#include "symbols/debug_server.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "symbols/debug_cache.h"

#define LIBRARY "libdebuginfod.so.1"

/* Downloads wait their turn, so a server that is down must not cost each a timeout. */
#define PAUSE_AFTER_FAILURE (5 * MINUTE)

static struct {
    bool tried;
    __typeof__(debuginfod_begin) *begin;
    __typeof__(debuginfod_find_debuginfo) *find;
    __typeof__(debuginfod_end) *end;
    int64_t paused_until;
} library;

/* DEBUGINFOD_MAXSIZE as the user set it. The variable itself is rewritten for each download. */
static uint64_t size_limit;

static void set_variable(const char *name, const char *value)
{
    const char *current = getenv(name);

    if (value && (!current || !text_equal(current, value)))
        setenv(name, value, 1);
}

void debug_server_configure(const char *urls, const char *cache)
{
    static const char *const defaults[][2] = {
        {"DEBUGINFOD_TIMEOUT", "5"},
        {"DEBUGINFOD_MAXTIME", "60"},
        {"DEBUGINFOD_MAXSIZE", "2147483647"},
        {"DEBUGINFOD_RETRY_LIMIT", "0"},
    };

    set_variable("DEBUGINFOD_URLS", urls);
    set_variable("DEBUGINFOD_CACHE_PATH", cache);
    for (size_t i = 0; i < ARRAY_SIZE(defaults); i++)
        if (!getenv(defaults[i][0]))
            set_variable(defaults[i][0], defaults[i][1]);

    /* To libdebuginfod too, 0 or anything but a number means no limit. */
    if (size_limit == 0 &&
        (parse_unsigned(getenv("DEBUGINFOD_MAXSIZE") ?: "", UINT64_MAX, &size_limit) < 0 || size_limit == 0))
        size_limit = UINT64_MAX;
}

static bool load_library(void)
{
    if (!library.tried) {
        void *handle = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);

        library.tried = true;
        if (!handle) {
            log_warning("cannot use debuginfod: %s; install libdebuginfod1", dlerror());
            return false;
        }
        library.begin = dlsym(handle, "debuginfod_begin");
        library.find = dlsym(handle, "debuginfod_find_debuginfo");
        library.end = dlsym(handle, "debuginfod_end");
    }
    return library.begin && library.find && library.end;
}

int debug_server_fetch(const char *urls, const char *cache, const uint8_t *build_id, size_t size)
{
    if (urls[0] == '\0' || clock_monotonic() < library.paused_until)
        return -EAGAIN;
    debug_server_configure(urls, cache);
    if (!load_library())
        return -ENOSYS;

    /* The variable exists by now, so glibc only swaps one pointer, which other threads can bear. */
    uint64_t room = debug_cache_prepare(cache, build_id, size);
    AUTO_FREE char *largest = xasprintf("%ju", (uintmax_t)MIN(room, size_limit));
    set_variable("DEBUGINFOD_MAXSIZE", largest);

    debuginfod_client *client = library.begin();
    if (!client)
        return -ENOMEM;

    int result = library.find(client, build_id, (int)size, NULL);
    library.end(client);
    if (result < 0 && result != -ENOENT && result != -EFBIG) {
        log_warning("cannot fetch a debug file from %s: %s; not asking again for %d minutes", urls,
                    strerror(-result), (int)(PAUSE_AFTER_FAILURE / MINUTE));
        library.paused_until = clock_monotonic() + PAUSE_AFTER_FAILURE;
    }
    return result;
}
