#include "collect/event_name.h"

#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"
#include "host/host.h"

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name

static const struct {
    uint32_t type, config;
    const char *name, *alias;
} counters[] = {
    {SOFTWARE(CPU_CLOCK), "cpu-clock", NULL},
    {SOFTWARE(TASK_CLOCK), "task-clock", NULL},
    {SOFTWARE(PAGE_FAULTS), "page-faults", "faults"},
    {SOFTWARE(CONTEXT_SWITCHES), "context-switches", "cs"},
    {SOFTWARE(CPU_MIGRATIONS), "cpu-migrations", "migrations"},
    {SOFTWARE(PAGE_FAULTS_MIN), "minor-faults", NULL},
    {SOFTWARE(PAGE_FAULTS_MAJ), "major-faults", NULL},
    {SOFTWARE(ALIGNMENT_FAULTS), "alignment-faults", NULL},
    {SOFTWARE(EMULATION_FAULTS), "emulation-faults", NULL},
    {SOFTWARE(CGROUP_SWITCHES), "cgroup-switches", NULL},
    {HARDWARE(CPU_CYCLES), "cycles", "cpu-cycles"},
    {HARDWARE(INSTRUCTIONS), "instructions", NULL},
    {HARDWARE(CACHE_REFERENCES), "cache-references", NULL},
    {HARDWARE(CACHE_MISSES), "cache-misses", NULL},
    {HARDWARE(BRANCH_INSTRUCTIONS), "branches", "branch-instructions"},
    {HARDWARE(BRANCH_MISSES), "branch-misses", NULL},
    {HARDWARE(BUS_CYCLES), "bus-cycles", NULL},
    {HARDWARE(STALLED_CYCLES_FRONTEND), "stalled-cycles-frontend", "idle-cycles-frontend"},
    {HARDWARE(STALLED_CYCLES_BACKEND), "stalled-cycles-backend", "idle-cycles-backend"},
    {HARDWARE(REF_CPU_CYCLES), "ref-cycles", NULL},
};

/* In the order of the kernel's numbers; for each operation, its accesses and then its misses. */
static const char *const caches[] = {"L1-dcache-", "L1-icache-", "LLC-", "dTLB-",
                                     "iTLB-",      "branch-",    "node-"};
static const char *const results[] = {"loads",        "load-misses", "stores",
                                      "store-misses", "prefetches",  "prefetch-misses"};

static bool parse_counter(const char *name, struct perf_event_attr *attributes)
{
    for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
        if (text_equal(name, counters[i].name) ||
            (counters[i].alias && text_equal(name, counters[i].alias))) {
            attributes->type = counters[i].type;
            attributes->config = counters[i].config;
            return true;
        }
    return false;
}

static bool parse_cache_counter(const char *name, struct perf_event_attr *attributes)
{
    for (size_t cache = 0; cache < ARRAY_SIZE(caches); cache++) {
        const char *rest = text_after(name, caches[cache]);

        for (size_t result = 0; rest && result < ARRAY_SIZE(results); result++)
            if (text_equal(rest, results[result])) {
                attributes->type = PERF_TYPE_HW_CACHE;
                attributes->config = cache | (result / 2) << 8 | (result % 2) << 16;
                return true;
            }
    }
    return false;
}

static bool parse_raw_counter(const char *name, struct perf_event_attr *attributes)
{
    size_t digits = name[0] == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;

    if (digits == 0 || digits > 16 || name[1 + digits])
        return false;
    attributes->type = PERF_TYPE_RAW;
    attributes->config = strtoull(name + 1, NULL, 16);
    return true;
}

/* Cuts modifiers such as :u or :kpp off the name. */
static void take_modifiers(char *name, struct perf_event_attr *attributes)
{
    char *colon = strrchr(name, ':');

    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "ukhp")])
        return;
    if (strpbrk(colon, "ukh")) {
        attributes->exclude_user = !strchr(colon, 'u');
        attributes->exclude_kernel = !strchr(colon, 'k');
        attributes->exclude_hv = !strchr(colon, 'h');
    }
    for (const char *letter = colon; *letter; letter++)
        if (*letter == 'p' && attributes->precise_ip < 3)
            attributes->precise_ip++;
    *colon = '\0';
}

int event_name_parse(const char *name, struct perf_event_attr *attributes, struct error *error)
{
    AUTO_FREE char *bare = xstrdup(name);

    *attributes = (struct perf_event_attr){0};
    take_modifiers(bare, attributes);
    if (parse_counter(bare, attributes) || parse_cache_counter(bare, attributes) ||
        parse_raw_counter(bare, attributes))
        return 0;

    if (text_equal(name, HEAP_EVENT_NAME))
        return error_set(error, -EINVAL,
                         "the heap is not sampled by the kernel; use `perfconvctl record --heap`");

    int id = host_find_tracepoint(bare);
    if (id == -ENOENT || id == -ENAMETOOLONG)
        return error_set(error, -EINVAL,
                         "unknown event '%s'; events are named as in `perf list`, such as cpu-clock, "
                         "page-faults, cycles:u or sched:sched_switch",
                         name);
    if (id < 0)
        return error_set(error, id, "cannot look up the tracepoint '%s' in tracefs: %s; run as root", name,
                         strerror(-id));
    attributes->type = PERF_TYPE_TRACEPOINT;
    attributes->config = (uint64_t)id;
    return 0;
}

static struct short_text format_bare_name(uint32_t type, uint64_t config)
{
    uint64_t cache = config & 0xff, result = (config >> 8 & 0xff) * 2 + (config >> 16 & 1);
    struct short_text name;

    if (type == PERF_TYPE_HW_CACHE && cache < ARRAY_SIZE(caches) && result < ARRAY_SIZE(results))
        snprintf(name.text, sizeof(name.text), "%s%s", caches[cache], results[result]);
    else if (type == PERF_TYPE_TRACEPOINT)
        snprintf(name.text, sizeof(name.text), "tracepoint:%ju", (uintmax_t)config);
    else if (type == PERF_TYPE_RAW)
        snprintf(name.text, sizeof(name.text), "r%jx", (uintmax_t)config);
    else
        snprintf(name.text, sizeof(name.text), "pmu%u/config=%#jx/", type, (uintmax_t)config);

    /* A hardware event's upper half says which kind of core it is for. */
    for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
        if (counters[i].type == type && counters[i].config == (uint32_t)config)
            text_copy(name.text, sizeof(name.text), counters[i].name);
    return name;
}

struct short_text event_name_format(const struct perf_event_attr *attributes)
{
    struct short_text name = format_bare_name(attributes->type, attributes->config);
    bool excludes = attributes->exclude_kernel || attributes->exclude_user || attributes->exclude_hv;
    size_t length = strlen(name.text);

    if (attributes->type != PERF_TYPE_TRACEPOINT && (excludes || attributes->precise_ip))
        snprintf(name.text + length, sizeof(name.text) - length, ":%s%s%s%.*s",
                 excludes && !attributes->exclude_kernel ? "k" : "",
                 excludes && !attributes->exclude_user ? "u" : "",
                 excludes && !attributes->exclude_hv ? "h" : "", (int)attributes->precise_ip, "ppp");
    return name;
}

struct event_type event_type_of(const char *name, const struct perf_event_attr *attributes)
{
    bool is_clock = attributes->type == PERF_TYPE_SOFTWARE && attributes->config <= PERF_COUNT_SW_TASK_CLOCK;

    return (struct event_type){
        .name = name,
        .kind = attributes->type == PERF_TYPE_TRACEPOINT ? EVENT_TRACEPOINT : EVENT_COUNTER,
        .unit = is_clock ? UNIT_NANOSECONDS : UNIT_COUNT,
    };
}
