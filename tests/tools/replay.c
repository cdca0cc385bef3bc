/* Fills a store from a made-up host on a fake clock, through the real resolver and recorder, as fast as they
 * go. It ends by printing what it delivered, as JSON. See `replay --help` and synthetic_host.h. */
#include <dirent.h>
#include <malloc.h>
#include <stdio.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/time_text.h"
#include "ingest/recorder.h"
#include "process/cgroup_names.h"
#include "resolve/live_machine.h"
#include "resolve/resolver.h"
#include "segment/folder.h"
#include "synthetic_host.h"

#define BOOT_TO_START HOUR
#define CHECKPOINTS 10

struct clock_step {
    int64_t at, size;
};

static struct {
    const char *store, *name, *start;
    uint64_t cpus, frequency, samples;
    int64_t duration, idle, tick, spike_at, spike_for;
    VECTOR(struct clock_step) steps;
    struct host_options host;
    struct store_limits limits;
    bool watch;
} options = {
    .name = "replayed",
    .cpus = 8,
    .frequency = 49,
    .duration = MINUTE,
    .tick = SECOND,
    .host =
        {.seed = 1, .processes = 50, .threads = 4, .programs = 8, .stacks = 1000, .depth = 20, .sites = 4000},
};

static bool read_text(const char *text, void *field)
{
    *(const char **)field = text;
    return true;
}

static bool read_count(const char *text, void *field)
{
    return parse_unsigned(text, UINT32_MAX, field) == 0 && *(uint64_t *)field > 0;
}

static bool read_size(const char *text, void *field)
{
    return parse_size(text, field) == 0;
}

static bool read_duration(const char *text, void *field)
{
    return parse_duration(text, field) == 0;
}

static bool read_step(const char *text, void *field)
{
    size_t length = strcspn(text, "+-");
    AUTO_FREE char *at = xstrndup(text, length);
    struct clock_step step;

    (void)field;
    if (!text[length] || parse_duration(at, &step.at) < 0 ||
        parse_duration(text + length + 1, &step.size) < 0)
        return false;
    step.size *= text[length] == '-' ? -1 : 1;
    vector_push(&options.steps, step);
    return true;
}

static const struct setting {
    const char *name;
    bool (*read)(const char *text, void *field); /* NULL for a flag */
    void *field;
    const char *help;
} settings[] = {
    {"--store", read_text, &options.store, "the folder to add to; required"},
    {"--host", read_text, &options.name, "the host's name (replayed)"},
    {"--start", read_text, &options.start, "the wall time to start at (so that it ends now)"},
    {"--duration", read_duration, &options.duration, "of the samples (1m)"},
    {"--idle", read_duration, &options.idle, "time without samples after that (0)"},
    {"--cpus", read_count, &options.cpus, "all of them busy (8)"},
    {"--frequency", read_count, &options.frequency, "samples a second on each (49)"},
    {"--samples", read_count, &options.samples, "spread so many over the duration instead"},
    {"--processes", read_count, &options.host.processes, "alive at once (50)"},
    {"--threads", read_count, &options.host.threads, "of each long-lived process (4)"},
    {"--programs", read_count, &options.host.programs, "that those run (8)"},
    {"--churn", read_duration, &options.host.churn,
     "a quarter are short; one is replaced this often (never)"},
    {"--stacks", read_count, &options.host.stacks, "distinct stacks of each program (1000)"},
    {"--depth", read_count, &options.host.depth, "frames of a stack, at most (20)"},
    {"--sites", read_count, &options.host.sites, "distinct addresses (4000)"},
    {"--seed", read_count, &options.host.seed, "of every random choice (1)"},
    {"--spike-at", read_duration, &options.spike_at, "from then on, planted_spike doubles the samples"},
    {"--spike-for", read_duration, &options.spike_for, "for so long (0)"},
    {"--step", read_step, NULL,
     "2d+1h sets the wall clock an hour ahead after two days; repeatable, in order"},
    {"--tick", read_duration, &options.tick, "between commits (1s); longer is faster"},
    {"--max-size", read_size, &options.limits.max_size, "turns retention on (off)"},
    {"--max-age", read_duration, &options.limits.max_age, "with --max-size (30d)"},
    {"--watch", NULL, &options.watch, "measure the folder at every tick, for peak_bytes"},
};

static bool read_options(char **words)
{
    while (*words) {
        const struct setting *setting = settings;

        while (setting < settings + ARRAY_SIZE(settings) && !text_equal(setting->name, *words))
            setting++;
        if (setting == settings + ARRAY_SIZE(settings))
            return false;
        words++;
        if (!setting->read)
            *(bool *)setting->field = true;
        else if (!*words || !setting->read(*words++, setting->field))
            return false;
    }
    if (options.limits.max_size > 0 && options.limits.max_age == 0)
        options.limits.max_age = STORE_DEFAULT_AGE;
    if (options.samples == 0)
        options.samples =
            (uint64_t)((__int128_t)options.duration * options.cpus * options.frequency / SECOND);
    options.host.period = SECOND / (int64_t)options.frequency;
    return options.store && options.tick > 0;
}

struct replay {
    struct recorder *recorder;
    struct trace_sink traces;
    struct resolver *resolver;
    struct synthetic_host *host;
    struct hash_map labels; /* by the hash of a process's name */
    int64_t wall_offset, next_tick;
    size_t steps_taken;
    uint64_t peak_bytes;
    json_t *checkpoints;
};

/* Adds what the resolver would have read from /proc. */
static void pass_trace(void *context, const struct trace *trace)
{
    struct replay *replay = context;
    struct process_facts process = *trace->process;
    struct thread_facts thread = *trace->thread;
    struct trace described = *trace;
    struct hash_entry *labels = hash_map_put(&replay->labels, hash_text(process.name, 0));

    if (!labels->pointer) {
        AUTO_FREE char *cgroup = xasprintf("/system.slice/%s.service", process.name);

        labels->pointer = cgroup_labels_create(cgroup);
    }
    thread.labels = labels->pointer;
    described.thread = &thread;
    process.command_line = process.name;
    described.process = &process;
    replay->traces.trace(replay->traces.context, &described);
}

static void pass_problem(void *context, enum problem problem, const char *subject, uint64_t count)
{
    const struct replay *replay = context;

    replay->traces.problem(replay->traces.context, problem, subject, count);
}

static void pass_clock(void *context, int64_t wall_offset)
{
    const struct replay *replay = context;

    (void)wall_offset;
    replay->traces.clock(replay->traces.context, replay->wall_offset);
}

/* The resolver is told of a time to come, or it would refuse this executable as newer than its mappings. */
static void set_clock(struct replay *replay, int64_t now, int64_t wall_offset)
{
    struct record_sink records = resolver_sink(replay->resolver);

    replay->wall_offset = wall_offset;
    record_deliver(&records, &(struct record){RECORD_CLOCK, now, .clock = {clock_wall()}});
}

static void tick(struct replay *replay, int64_t now)
{
    CLEANUP(folder_listing_free) struct folder_listing listing = {0};
    struct error error;

    resolver_sweep(replay->resolver, now);
    recorder_tick(replay->recorder, now);
    if (options.watch && folder_measure(options.store, &listing, &error) == 0)
        replay->peak_bytes = MAX(replay->peak_bytes, listing.bytes);
}

static void advance(struct replay *replay, int64_t now)
{
    for (; replay->next_tick <= now; replay->next_tick += options.tick)
        tick(replay, replay->next_tick);
    while (replay->steps_taken < options.steps.count &&
           BOOT_TO_START + options.steps.items[replay->steps_taken].at <= now)
        set_clock(replay, now, replay->wall_offset + options.steps.items[replay->steps_taken++].size);
}

static void add_checkpoint(struct replay *replay)
{
    DIR *descriptors = opendir("/proc/self/fd");
    struct mallinfo2 heap = mallinfo2();
    int count = 0;

    while (descriptors && readdir(descriptors))
        count++;
    if (descriptors)
        closedir(descriptors);
    json_array_append_new(replay->checkpoints, json_pack("{s:I, s:i}", "heap_bytes",
                                                         (json_int_t)heap.uordblks + (json_int_t)heap.hblkhd,
                                                         "descriptors", count));
}

static void play(struct replay *replay)
{
    for (uint64_t i = 0; i < options.samples; i++) {
        int64_t elapsed = (int64_t)((__int128_t)options.duration * i / options.samples);
        uint32_t cpu = (uint32_t)(i % options.cpus);

        advance(replay, BOOT_TO_START + elapsed);
        synthetic_host_sample(replay->host, BOOT_TO_START + elapsed, cpu, false);
        if (elapsed >= options.spike_at && elapsed < options.spike_at + options.spike_for)
            synthetic_host_sample(replay->host, BOOT_TO_START + elapsed, cpu, true);
        if (i * CHECKPOINTS / options.samples != (i + 1) * CHECKPOINTS / options.samples)
            add_checkpoint(replay);
    }
    advance(replay, BOOT_TO_START + options.duration + options.idle);
}

static int run(struct error *error)
{
    int64_t start = clock_wall() - options.duration - options.idle;
    struct replay replay = {.next_tick = BOOT_TO_START + options.tick};
    int r = options.start ? parse_time(options.start, clock_wall(), &start, error) : 0;
    struct recorder_options recording = {
        .folder = options.store,
        .host = options.name,
        .labels = &(param_list){0},
        .wall_offset = start - BOOT_TO_START,
        .start_time = BOOT_TO_START,
        .has_wall_clock = true,
        .has_times = true,
        .patient = true,
        .time_unit = MICROSECOND,
        .limits = options.limits,
        .names.symbols = {.memory = 64 * MIB},
    };

    if (r == 0)
        r = recorder_create(&recording, &replay.recorder, error);
    if (r < 0)
        return r;
    replay.checkpoints = json_array();
    replay.traces = recorder_sink(replay.recorder);

    struct machine *machine = live_machine_create(NULL, &replay.traces);
    replay.resolver = resolver_create(
        &(struct trace_sink){
            .context = &replay, .trace = pass_trace, .problem = pass_problem, .clock = pass_clock},
        machine);
    set_clock(&replay, BOOT_TO_START, recording.wall_offset);

    struct record_sink records = resolver_sink(replay.resolver);
    replay.host = synthetic_host_create(&options.host, &records, BOOT_TO_START);
    play(&replay);
    HASH_MAP_FOREACH(entry, &replay.labels)
        label_set_release(entry->pointer);
    hash_map_free(&replay.labels);

    json_auto_t *report = synthetic_host_totals(replay.host);
    synthetic_host_destroy(replay.host);
    resolver_destroy(replay.resolver);
    live_machine_destroy(machine);
    json_object_update_new(report,
                           json_pack("{s:I, s:I, s:I, s:o}", "start", (json_int_t)start, "lost",
                                     (json_int_t)recorder_destroy(replay.recorder), "peak_bytes",
                                     (json_int_t)replay.peak_bytes, "checkpoints", replay.checkpoints));
    json_dumpf(report, stdout, 0);
    putchar('\n');
    return 0;
}

int main(int argc, char **argv)
{
    struct error error;

    log_setup("replay", LOG_LEVEL_INFO);
    if (argc < 2 || !read_options(argv + 1)) {
        fprintf(stderr, "Usage: replay --store DIR [OPTION [VALUE]]...\n\n");
        for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
            fprintf(stderr, "  %-13s %s\n", settings[i].name, settings[i].help);
        return 2;
    }
    if (run(&error) == 0)
        return 0;
    log_error("%s", error.message);
    return 1;
}
