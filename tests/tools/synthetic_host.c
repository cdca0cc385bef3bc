#include "synthetic_host.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "collect/procfs.h"

/* Above any real pid, so that nothing is ever read from a real process. */
#define FIRST_PID 5000000
#define JOB_PROGRAMS 4
#define MAX_DEPTH 256
#define LEAF_SIZE 64

int main(int argc, char **argv);

static volatile uint64_t work;

/* Never called: they are here for their names. */
#define LEAF(name, step)                                       \
    static __attribute__((aligned(LEAF_SIZE))) void name(void) \
    {                                                          \
        work = work * (step) + 1;                              \
    }
LEAF(hot_loop, 3)
LEAF(warm_loop, 5)
LEAF(planted_spike, 7)

enum leaf {
    LEAF_HOT,
    LEAF_WARM,
    LEAF_SPIKE,
    LEAF_OTHER
};

static const struct {
    const char *name;
    void (*code)(void);
} leaves[LEAF_OTHER] = {{"hot_loop", hot_loop}, {"warm_loop", warm_loop}, {"planted_spike", planted_spike}};

static const struct event_type cpu_clock = {"cpu-clock", EVENT_COUNTER, UNIT_NANOSECONDS};

struct process {
    uint32_t pid, threads;
    uint64_t program; /* services, then jobs, then the spiker */
};

struct synthetic_host {
    struct host_options options;
    struct record_sink sink;
    struct mmap_record code;
    uint64_t random;
    uint32_t next_pid;
    VECTOR(struct process) processes;
    size_t services; /* the first so many never end */
    size_t next_to_end;
    int64_t next_churn;
    struct process spiker;
    u64_vector program_samples;
    uint64_t leaf_samples[LEAF_OTHER + 1];
};

static uint64_t mix(uint64_t a, uint64_t b)
{
    return hash_u64(hash_u64(a) + b);
}

static uint64_t pick(struct synthetic_host *host, uint64_t count)
{
    return mix(host->options.seed, ++host->random) % count;
}

/* Low numbers are far more likely, as a few programs and stacks have most of a real host's time. */
static uint64_t pick_skewed(struct synthetic_host *host, uint64_t count)
{
    return pick(host, pick(host, pick(host, count) + 1) + 1);
}

static struct short_text program_name(const struct synthetic_host *host, uint64_t program)
{
    uint64_t services = host->options.programs;
    struct short_text name = {"spiker"};

    if (program < services + JOB_PROGRAMS)
        snprintf(name.text, sizeof(name.text), "%s-%" PRIu64, program < services ? "service" : "job",
                 program < services ? program : program - services);
    return name;
}

static struct process start_process(struct synthetic_host *host, uint64_t program, uint64_t threads,
                                    int64_t now)
{
    struct process process = {host->next_pid, (uint32_t)threads, program};
    struct short_text name = program_name(host, program);
    uint32_t pid = process.pid;

    host->next_pid += process.threads;
    record_deliver(&host->sink, &(struct record){RECORD_FORK, now, pid, pid, .fork = {1, 1}});
    record_deliver(&host->sink, &(struct record){RECORD_COMM, now, pid, pid, .comm = {name.text, true}});
    record_deliver(&host->sink, &(struct record){RECORD_MMAP, now, pid, pid, .mmap = host->code});
    for (uint32_t tid = pid + 1; tid < pid + process.threads; tid++)
        record_deliver(&host->sink, &(struct record){RECORD_FORK, now, pid, tid, .fork = {pid, pid}});
    return process;
}

static struct process start_job(struct synthetic_host *host, int64_t now)
{
    return start_process(host, host->options.programs + pick(host, JOB_PROGRAMS), 1, now);
}

static void replace_jobs(struct synthetic_host *host, int64_t now)
{
    size_t jobs = host->processes.count - host->services;

    for (; jobs > 0 && host->next_churn <= now; host->next_churn += host->options.churn) {
        struct process *job = &host->processes.items[host->services + host->next_to_end++ % jobs];

        record_deliver(&host->sink, &(struct record){.type = RECORD_EXIT, now, job->pid, job->pid});
        *job = start_job(host, now);
    }
}

static void find_own_code(void *context, const struct record *record)
{
    struct mmap_record *code = context;

    if (record->type == RECORD_MMAP && (uintptr_t)hot_loop - record->mmap.start < record->mmap.size) {
        *code = record->mmap;
        code->path = xstrdup(code->path);
    }
}

struct synthetic_host *synthetic_host_create(const struct host_options *options,
                                             const struct record_sink *sink, int64_t now)
{
    struct synthetic_host *host = NEW(struct synthetic_host);

    host->options = *options;
    host->sink = *sink;
    host->next_pid = FIRST_PID;
    host->next_churn = now + options->churn;
    procfs_describe((uint32_t)getpid(), now, &(struct record_sink){find_own_code, &host->code});
    assert(host->code.path);

    host->services = options->processes - (options->churn > 0 ? (options->processes + 3) / 4 : 0);
    for (size_t i = 0; i < options->processes; i++)
        vector_push(&host->processes, i < host->services
                                          ? start_process(host, i % options->programs, options->threads, now)
                                          : start_job(host, now));
    host->spiker = start_process(host, options->programs + JOB_PROGRAMS, 1, now);
    return host;
}

void synthetic_host_destroy(struct synthetic_host *host)
{
    free((char *)host->code.path);
    vector_free(&host->processes);
    vector_free(&host->program_samples);
    free(host);
}

static bool is_near_leaf(uint64_t address)
{
    for (size_t i = 0; i < ARRAY_SIZE(leaves); i++)
        if (address - (uintptr_t)leaves[i].code <= LEAF_SIZE)
            return true;
    return false;
}

static uint64_t site_address(const struct synthetic_host *host, uint64_t choice)
{
    const uint64_t margin = 16 * KIB; /* the linker's stubs and padding, which have no functions */

    for (uint64_t attempt = 0;; attempt++) {
        uint64_t address = host->code.start + margin +
                           mix(choice % host->options.sites, attempt) % (host->code.size - 2 * margin);

        if (!is_near_leaf(address))
            return address;
    }
}

/* Stacks with near numbers share their outer frames: each level outwards drops a bit of the number. */
static size_t make_stack(const struct synthetic_host *host, uint64_t program, uint64_t number, enum leaf leaf,
                         uint64_t *addresses)
{
    size_t most = MIN(MAX(host->options.depth, 2), MAX_DEPTH);
    size_t depth = MAX(most - mix(program, number) % MIN(most, 4), 2);

    for (size_t level = 1; level < depth; level++)
        addresses[depth - 1 - level] =
            site_address(host, mix(mix(program, level), number >> MIN(most - 1 - level, 63)));
    addresses[depth - 1] = (uintptr_t)main + 1;
    if (leaf != LEAF_OTHER)
        addresses[0] = (uintptr_t)leaves[leaf].code + number % 4;
    return depth;
}

void synthetic_host_sample(struct synthetic_host *host, int64_t now, uint32_t cpu, bool spike)
{
    uint64_t addresses[MAX_DEPTH];

    replace_jobs(host, now);

    size_t jobs = host->processes.count - host->services;
    bool is_job = jobs > 0 && (host->services == 0 || pick(host, 5) == 0);
    const struct process *process =
        spike ? &host->spiker
              : &host->processes
                     .items[is_job ? host->services + pick(host, jobs) : pick_skewed(host, host->services)];
    uint64_t tenth = pick(host, 10), number = spike ? 0 : pick_skewed(host, host->options.stacks);
    enum leaf leaf = spike ? LEAF_SPIKE : tenth < 3 ? LEAF_HOT : tenth < 4 ? LEAF_WARM : LEAF_OTHER;
    struct sample_record sample = {
        .event = &cpu_clock,
        .cpu = cpu,
        .count = 1,
        .weight = (uint64_t)host->options.period,
        .user = {addresses, make_stack(host, process->program, number, leaf, addresses)},
    };

    record_deliver(&host->sink,
                   &(struct record){RECORD_SAMPLE, now, process->pid,
                                    process->pid + (uint32_t)pick(host, process->threads), .sample = sample});
    ++*vector_at(&host->program_samples, process->program);
    host->leaf_samples[leaf]++;
}

json_t *synthetic_host_totals(const struct synthetic_host *host)
{
    json_t *programs = json_object(), *functions = json_object();
    uint64_t total = host->leaf_samples[LEAF_OTHER];

    for (size_t i = 0; i < host->program_samples.count; i++)
        if (host->program_samples.items[i] > 0)
            json_object_set_new(programs, program_name(host, i).text,
                                json_integer((json_int_t)host->program_samples.items[i]));
    for (size_t i = 0; i < ARRAY_SIZE(leaves); i++) {
        json_object_set_new(functions, leaves[i].name, json_integer((json_int_t)host->leaf_samples[i]));
        total += host->leaf_samples[i];
    }
    return json_pack("{s:I, s:o, s:o}", "samples", (json_int_t)total, "programs", programs, "functions",
                     functions);
}
