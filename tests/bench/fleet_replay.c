/* fleet_replay URL FOLDER FIRST_HOST HOSTS STEP SAMPLES END WINDOWS batches|windows
 *
 * For each of some made-up hosts in turn: writes a store in FOLDER, with WINDOWS windows of SAMPLES samples
 * that end at the Unix time END, and lets a real outbox ship it, in batches or a window at a time. Prints the
 * samples, the bytes of the stores, and the CPU seconds that the outboxes took.
 *
 * Host n runs service n % SERVICES as two processes, and a small agent. Hosts of one service have the same
 * code, and draw their own samples from it, by Zipf's law. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/intern.h"
#include "base/log.h"
#include "base/time_text.h"
#include "fleet/clickhouse_writer.h"
#include "ingest/namer.h"
#include "segment/folder.h"

#define SERVICES 36
#define STACKS 3000       /* of each service */
#define AGENT_STACKS 100  /* the last of those are the same in all */
#define OWN_SITES 2000    /* addresses in a service's executable */
#define SHARED_SITES 1000 /* and in the library that all use */
#define MAX_DEPTH 48
#define WINDOW (10 * SECOND)
#define PERIOD (SECOND / 49)

struct replay {
    struct endpoint endpoint;
    uint64_t samples, windows;
    int64_t end;
    bool single_windows;
    uint64_t shipped, store_bytes;
    int64_t shipping_time;
};

struct host {
    uint64_t number, random;
    struct segment segment;
    struct block_codec codec;
    uint32_t stacks[STACKS];
};

static uint64_t draw(uint64_t *state, uint64_t limit)
{
    return hash_u64(hash_u64(++*state)) % limit;
}

/* Rank r comes in proportion to about 1 / (r + 1). */
static uint64_t draw_rank(uint64_t *state, uint64_t limit)
{
    return (uint64_t)exp2((double)draw(state, 1 << 30) / (1 << 30) * log2((double)limit + 1)) - 1;
}

static const char *format_text(struct host *host, const char *prefix, uint64_t number, const char *suffix)
{
    AUTO_FREE char *text = xasprintf("%s%" PRIu64 "%s", prefix, number, suffix);

    return segment_text(&host->segment, text);
}

static void add_tables(struct host *host)
{
    struct segment *segment = &host->segment;
    uint64_t service = host->number % SERVICES;
    const char *name = format_text(host, "service-", service, "");
    const char *path = format_text(host, "/opt/bin/service-", service, "");

    vector_push(&segment->labels,
                (struct label_row){"region", format_text(host, "region-", host->number % 5, "")});
    vector_push(&segment->labels, (struct label_row){"version", host->number % 7 ? "1" : "2"});
    vector_push(&segment->events, (struct event_row){1, "cpu-clock", EVENT_COUNTER, UNIT_NANOSECONDS});
    vector_push(&segment->binaries,
                (struct binary_row){1, "/usr/lib/libshared.so", "5ca1ab1e", 1, ADDRESS_VIRTUAL, 0});
    vector_push(&segment->binaries,
                (struct binary_row){2, path, format_text(host, "b1d0", service, ""), 1, ADDRESS_VIRTUAL, 0});
    for (int64_t id = 1; id <= 3; id++) {
        const char *unit = id < 3 ? format_text(host, "service-", service, ".service") : "agent.service";

        vector_push(&segment->processes,
                    (struct process_row){id, (int64_t)draw(&host->random, 4000000), 1, 0, 1,
                                         id < 3 ? name : "agent", id < 3 ? path : "/opt/bin/agent", "", ""});
        vector_push(&segment->label_sets, (struct label_set_row){id, "cgroup", unit});
        vector_push(&segment->label_sets, (struct label_set_row){id, "unit", unit});
        vector_push(&segment->threads, (struct thread_row){id, id, id, id < 3 ? name : "agent", id});
    }
}

/* A function has four sites, and every third site has a call inlined. */
static void add_locations(struct host *host)
{
    struct block_writer rows = BLOCK_WRITER(BLOCK_LOCATIONS);
    struct namer *namer = namer_create();
    struct symbol symbol = {.size = 256};

    for (uint32_t site = 0; site < SHARED_SITES + OWN_SITES; site++) {
        uint64_t owner = site < SHARED_SITES ? SERVICES : host->number % SERVICES;
        AUTO_FREE char *name =
            xasprintf("module%" PRIu64 "::Handler%u::process_%u(Request const&)", owner, site / 64, site / 4);
        AUTO_FREE char *file = xasprintf("/build/module%" PRIu64 "/src/handler%u.cc", owner, site / 64);

        symbol.start = 0x1000 + site / 4 * symbol.size;
        symbol.frame_count = site % 3 ? 1 : 2;
        symbol.frames[0] = (struct symbol_frame){
            "std::vector<int>::push_back(int const&)", NULL, "vector", 1200, "vector", 1190};
        symbol.frames[symbol.frame_count - 1] =
            (struct symbol_frame){name, NULL, file, 10 + site % 64, file, 9 + site % 64 / 4 * 4};
        block_writer_add(&rows, (uint64_t[]){site < SHARED_SITES ? 1 : 2, 0x1000 + site * 64}, &host->codec,
                         &host->segment.blocks);
        namer_add(namer, site + 1, &symbol, &host->segment);
    }
    block_writer_flush(&rows, &host->codec, &host->segment.blocks);
    namer_flush(namer, &host->segment);
    namer_destroy(namer);
    rows_free(&rows.rows);
}

/* Each stack leaves an earlier one a few frames above its leaf, and adds a few. */
static void add_stacks(struct host *host)
{
    CLEANUP(key_table_free) struct key_table nodes = KEY_TABLE(1);
    struct block_writer rows = BLOCK_WRITER(BLOCK_NODES);
    uint32_t depths[STACKS];

    for (size_t i = 0; i < STACKS; i++) {
        size_t first = i < STACKS - AGENT_STACKS ? 0 : STACKS - AGENT_STACKS;
        uint64_t random = hash_u64((first ? SERVICES : host->number % SERVICES) * STACKS + i);
        size_t earlier = i > first ? first + draw(&random, i - first) : i;
        uint32_t node = i > first ? host->stacks[earlier] : 0, depth = i > first ? depths[earlier] : 0;
        bool added;

        for (uint64_t up = 1 + draw(&random, 5); up > 0 && depth > 2; up--, depth--)
            node = pair_first(&nodes, node);
        for (uint64_t down = i > first ? 1 + draw(&random, 7) : 16; down > 0 && depth < MAX_DEPTH;
             down--, depth++) {
            uint32_t location = 1 + (uint32_t)draw(&random, SHARED_SITES + (first ? 0 : OWN_SITES)),
                     parent = node;

            node = pair_intern(&nodes, parent, location, &added);
            if (added)
                block_writer_add(&rows, (uint64_t[]){parent, location}, &host->codec, &host->segment.blocks);
        }
        host->stacks[i] = node;
        depths[i] = depth;
    }
    block_writer_flush(&rows, &host->codec, &host->segment.blocks);
    rows_free(&rows.rows);
}

static void add_samples(struct host *host, const struct replay *replay)
{
    struct block_writer rows = BLOCK_WRITER(BLOCK_SAMPLES);
    int64_t count = (int64_t)(replay->windows * replay->samples), step = WINDOW / (int64_t)replay->samples;

    for (int64_t i = 0; i < count; i++) {
        bool in_agent = draw(&host->random, 50) == 0;
        uint64_t stack = in_agent ? STACKS - AGENT_STACKS + draw_rank(&host->random, AGENT_STACKS)
                                  : draw_rank(&host->random, STACKS - AGENT_STACKS);
        uint64_t values[MAX_COLUMNS] = {
            [SAMPLE_TIME] = (uint64_t)(i * step),
            [SAMPLE_EVENT] = 1,
            [SAMPLE_THREAD] = in_agent ? 3 : 1 + draw(&host->random, 2),
            [SAMPLE_STACK] = host->stacks[stack],
            [SAMPLE_COUNT] = 1,
            [SAMPLE_WEIGHT] = PERIOD,
        };

        block_writer_add(&rows, values, &host->codec, &host->segment.blocks);
    }
    block_writer_flush(&rows, &host->codec, &host->segment.blocks);
    rows_free(&rows.rows);
    host->segment.info = (struct segment_info){
        .id = 1,
        .sequence = 1,
        .title = "",
        .host = format_text(host, "host-", host->number, ".example.com"),
        .wall_offset = replay->end - (int64_t)replay->windows * WINDOW,
        .has_wall_clock = 1,
        .has_times = 1,
        .last_time = (count - 1) * step,
        .sample_rows = count,
        .samples = count,
        .has_coverage = 1,
        .covered_until = (int64_t)replay->windows * WINDOW,
        .covered_events = "",
        .covered_scope = SCOPE_WHOLE_HOST,
    };
}

static int write_store(struct replay *replay, uint64_t number, const char *folder, struct error *error)
{
    struct host host = {.number = number, .random = hash_u64(number + (uint64_t)replay->end)};
    AUTO_FREE char *stem = segment_new_stem(folder, 1, replay->end);

    add_tables(&host);
    add_locations(&host);
    add_stacks(&host);
    add_samples(&host, replay);
    (void)file_make_folder(folder, 0700);

    int r = segment_save(stem, SUFFIX_SEALED, &host.segment, error);
    replay->store_bytes += segment_size(stem, SUFFIX_SEALED);
    segment_free(&host.segment);
    block_codec_free(&host.codec);
    return r;
}

static int64_t cpu_time(void)
{
    struct timespec now;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static int ship_store(struct replay *replay, const char *folder, struct error *error)
{
    CLEANUP(catalog_closep) struct catalog *catalog = NULL;
    struct outbox_destination destination;
    struct outbox *outbox;
    int64_t start = cpu_time();
    int r = catalog_open(folder, &catalog, error)
                ?: clickhouse_writer_create(&replay->endpoint, &destination, error);

    if (r < 0)
        return r;
    destination.single_windows = replay->single_windows;
    r = outbox_create(&(struct outbox_source){.catalog = catalog, .window = WINDOW}, &destination, &outbox,
                      error);
    if (r < 0)
        return r;

    bool done = outbox_wait(outbox, 2 * MINUTE);
    replay->shipped += outbox_state(outbox).samples;
    outbox_destroy(outbox);
    replay->shipping_time += cpu_time() - start;
    return done ? 0 : error_set(error, -ETIMEDOUT, "%s was not shipped in two minutes", folder);
}

int main(int argc, char **argv)
{
    uint64_t first, hosts, step, end;
    struct replay replay = {0};
    struct error error;

    log_setup("fleet_replay", LOG_LEVEL_WARNING);
    if (argc != 10 || parse_unsigned(argv[3], UINT32_MAX, &first) ||
        parse_unsigned(argv[4], UINT32_MAX, &hosts) || parse_unsigned(argv[5], UINT32_MAX, &step) ||
        parse_unsigned(argv[6], MIB, &replay.samples) || parse_unsigned(argv[7], UINT32_MAX, &end) ||
        parse_unsigned(argv[8], MIB, &replay.windows) || step == 0 || replay.samples == 0 ||
        replay.windows == 0) {
        log_error("usage: fleet_replay URL FOLDER FIRST_HOST HOSTS STEP SAMPLES END WINDOWS batches|windows");
        return 2;
    }
    replay.endpoint.url = argv[1];
    replay.end = (int64_t)end * SECOND;
    replay.single_windows = text_equal(argv[9], "windows");

    for (uint64_t number = first; number < hosts; number += step) {
        AUTO_FREE char *folder = xasprintf("%s/%" PRIu64, argv[2], number);

        if (write_store(&replay, number, folder, &error) < 0 || ship_store(&replay, folder, &error) < 0) {
            log_error("%s", error.message);
            return 1;
        }
    }
    printf("%" PRIu64 " %" PRIu64 " %.3f\n", replay.shipped, replay.store_bytes,
           (double)replay.shipping_time / SECOND);
    return 0;
}
