#include "client/heap/sampler.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/hash.h"
#include "client/heap/glibc.h"
#include "client/heap/number.h"

enum stage {
    STAGE_NEW,
    STAGE_STARTING,
    STAGE_ON,
    STAGE_OFF,
};

__thread uint64_t sampler_distance;

static __thread uint64_t random_state;    /* 0 until the thread has drawn a distance */
static __thread volatile bool is_working; /* so that a signal handler that allocates cannot deadlock */

static _Atomic enum stage stage;
static uint64_t interval;
static char socket_path[sizeof((struct sockaddr_un){0}.sun_path)];

/* Bytes, or with K, M or G. Anything else is the default: there is nowhere to complain to. */
static uint64_t parse_interval(const char *text)
{
    static const char units[] = "KMG";
    const char *end = text ? text : "";
    uint64_t value = take_number(&end, 10);
    const char *unit = *end ? strchr(units, *end & ~0x20) : NULL;

    if (unit && *unit && value <= HEAP_MAX_INTERVAL) {
        value <<= 10 * (unit - units + 1);
        end++;
    }
    return value >= 1 && value <= HEAP_MAX_INTERVAL && !*end ? value : HEAP_DEFAULT_INTERVAL;
}

/* Other libraries' constructors can allocate before ours has run. */
static void start(void)
{
    enum stage expected = STAGE_NEW;

    if (!atomic_compare_exchange_strong(&stage, &expected, STAGE_STARTING))
        return;

    const char *path = secure_getenv(HEAP_SOCKET_VARIABLE);
    if (!path || !*path)
        path = DEFAULT_SOCKET_PATH HEAP_SOCKET_SUFFIX;
    interval = parse_interval(secure_getenv(HEAP_INTERVAL_VARIABLE));

    /* A copy, as programs overwrite their environment to change their titles. */
    size_t length = strnlen(path, sizeof(socket_path));
    if (length < sizeof(socket_path))
        memcpy(socket_path, path, length);
    bool works =
        has_recent_glibc() && *socket_path && ledger_start(&(struct ledger_settings){interval, socket_path});
    stage = works ? STAGE_ON : STAGE_OFF;
}

/* Runs in a child of fork(). Otherwise all children of one parent would sample the same allocations. */
static void draw_afresh(void)
{
    sampler_distance = random_state = 0;
}

__attribute__((constructor)) static void start_with_program(void)
{
    int saved = errno;

    start();
    call_in_forked_children(draw_afresh);
    errno = saved;
}

__attribute__((destructor)) static void end_with_program(void)
{
    if (stage != STAGE_ON || is_working)
        return;
    is_working = true;
    ledger_finish();
    is_working = false;
}

static uint64_t draw_bits(void)
{
    random_state += UINT64_C(0x9e3779b97f4a7c16);
    return hash_u64(hash_u64(random_state));
}

/* Exponentially distributed: -ln(u) for a uniform u = m / 2^k, by the series for 2 artanh((m - 1) / (m + 1)).
 * That spares the program libm. */
static uint64_t draw_distance(void)
{
    uint64_t bits = draw_bits() | 1;
    int zeroes = __builtin_clzll(bits);
    double m = (double)(bits << zeroes >> 11) * 0x1p-52, z = (m - 1) / (m + 1), series = 0;

    for (int power = 15; power > 0; power -= 2)
        series = series * z * z + 1.0 / power;
    return (uint64_t)(int64_t)(((zeroes + 1) * M_LN2 - 2 * z * series) * (double)interval) + 1;
}

/* The program may look at the flags that arithmetic sets, or have them trap. */
static uint64_t draw_distance_quietly(void)
{
    uint64_t before = cpu_quiet_arithmetic();
    volatile uint64_t distance = draw_distance();

    cpu_restore_arithmetic(before);
    return distance;
}

static bool is_chosen(size_t size)
{
    if (stage == STAGE_NEW && environ)
        start();
    if (stage == STAGE_OFF)
        sampler_distance = UINT64_MAX;
    if (stage != STAGE_ON || interval == 1)
        return stage == STAGE_ON;

    if (random_state == 0) {
        random_state = hash_u64((uintptr_t)&random_state ^ (uint64_t)gettid() << 40) | 1;
        sampler_distance = draw_distance_quietly();
        if (sampler_skips(size))
            return false;
    }
    sampler_distance = draw_distance_quietly();
    return true;
}

void sampler_allocated(const void *pointer, size_t size, struct walk_start caller)
{
    int saved = errno;

    if (is_working)
        return;
    is_working = true;
    if (is_chosen(size) && pointer)
        ledger_add(pointer, MIN(size, HEAP_MAX_BLOCK_SIZE), caller);
    is_working = false;
    errno = saved;
}

void sampler_remove(const void *pointer)
{
    int saved = errno;

    if (is_working)
        return;
    is_working = true;
    ledger_remove(pointer);
    is_working = false;
    errno = saved;
}

bool sampler_take(const void *pointer, struct block *ret)
{
    int saved = errno;

    if (is_working)
        return false;
    is_working = true;
    bool found = ledger_take(pointer, ret);
    is_working = false;
    errno = saved;
    return found;
}

void sampler_settle(const struct block *taken, bool freed)
{
    int saved = errno;

    is_working = true;
    ledger_settle(taken, freed);
    is_working = false;
    errno = saved;
}
