/* Finds and follows the files of each program. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "collect/procfs.h"
#include "runtime/jit/jit_code.h"

/* Over all processes: 52 MiB. */
#define MAX_ENTRIES 1500000

/* A file is polled the more often the more recently it changed, which keeps the times of its lines narrow. */
#define SHORTEST_INTERVAL (10 * MILLISECOND)
#define BUSY_INTERVAL (200 * MILLISECOND)
#define IDLE_INTERVAL (5 * SECOND)
#define BACKOFF 16

/* How long reading may hold up the thread. LEAST_READS are made even if that time went to other threads. */
#define LEAST_READS 4
#define POLL_PATIENCE (5 * MILLISECOND)
#define FLUSH_PATIENCE (250 * MILLISECOND)
#define FINAL_PATIENCE (5 * SECOND)

#define MAX_GENERATIONS 16

struct jit *jit_create(const struct trace_sink *sink)
{
    struct jit *jit = NEW(struct jit);

    jit->sink = *sink;
    jit->next_poll = INT64_MAX;
    return jit;
}

static void release(struct jit_code *code)
{
    while (code && --code->references == 0) {
        struct jit_code *parent = code->parent;

        jit_code_forget_questions(code);
        jit_file_free(&code->map);
        jit_file_free(&code->dump);
        binary_release(code->binary);
        free(code);
        code = parent;
    }
}

static void count(const struct jit_code *code, enum problem problem, const struct jit_file *file,
                  uint64_t number)
{
    const struct trace_sink *sink = &code->jit->sink;
    char name[32];

    snprintf(name, sizeof(name), file == &code->dump ? "jit-%" PRIu32 ".dump" : "perf-%" PRIu32 ".map",
             code->pid);
    if (number > 0)
        sink->problem(sink->context, problem, name, number);
}

/* The largest index loses its older half. */
static void keep_to_budget(struct jit *jit)
{
    struct jit_file *largest = NULL;
    struct jit_code *owner = NULL;
    size_t total = 0;

    VECTOR_FOREACH(code, &jit->active)
        for (int i = 0; i < 2; i++) {
            struct jit_file *file = i ? &(*code)->dump : &(*code)->map;

            total += file->index.entries.count;
            if (!largest || file->index.entries.count > largest->index.entries.count) {
                largest = file;
                owner = *code;
            }
        }
    if (largest && total > MAX_ENTRIES) {
        count(owner, PROBLEM_JIT_MAP_TOO_LARGE, largest, largest->index.entries.count / 2);
        code_index_drop_oldest(&largest->index, largest->index.entries.count / 2);
    }
}

static void attach(struct jit_code *code, struct jit_file *file, int fd)
{
    if (fd >= 0) {
        jit_file_attach(file, fd);
    } else if ((fd == -ETIMEDOUT || fd == -EMFILE) && !code->was_late) {
        code->was_late = true;
        count(code, fd == -EMFILE ? PROBLEM_OUT_OF_DESCRIPTORS : PROBLEM_FILE_NOT_ANSWERING, file, 1);
    } else if ((fd == -EPERM || fd == -EACCES) && !code->refused) {
        code->refused = true;
        count(code, PROBLEM_JIT_MAP_REFUSED, file, 1);
    }
}

static void read_file(struct jit_code *code, struct jit_file *file, int64_t deadline)
{
    for (int reads = 0; reads < LEAST_READS || clock_monotonic() < deadline; reads++) {
        jit_file_look(file);
        if (!jit_file_is_behind(file) || !jit_file_read(file))
            break;
        keep_to_budget(code->jit);
    }

    count(code, PROBLEM_JIT_MAP_MALFORMED, file, file->malformed);
    if (file->changed) {
        code->last_change = clock_monotonic();
        code->has_news = true;
    }
    file->malformed = 0;
    file->changed = false;
}

static void schedule(struct jit_code *code, int64_t now)
{
    int64_t longest = now - code->last_sample < IDLE_INTERVAL ? BUSY_INTERVAL : IDLE_INTERVAL;
    int64_t interval = MIN(MAX((now - code->last_change) / BACKOFF, SHORTEST_INTERVAL), longest);

    if (jit_code_is_behind(code))
        code->next_poll = now + POLL_PATIENCE;
    else
        code->next_poll = code->ticket < 0 ? INT64_MAX : now + interval;
    code->jit->next_poll = MIN(code->jit->next_poll, code->next_poll);
}

static void poll_code(struct jit_code *code, int64_t deadline)
{
    read_file(code, &code->dump, deadline);
    if (code->map.fd >= 0)
        read_file(code, &code->map, deadline);
    if (code->map.fd < 0 || code->map.unlinked) {
        int64_t before = clock_monotonic();

        if (code->ticket >= 0)
            attach(code, &code->map, host_open_perf_map(code->ticket));
        if (code->map.fd >= 0)
            read_file(code, &code->map, deadline);
        else
            code->map.looked = before;
    }
    schedule(code, clock_monotonic());
}

void jit_poll(struct jit *jit)
{
    int64_t now = clock_monotonic();

    /* Those that are nearly due go along, so that many programs do not mean many wake-ups. */
    jit->next_poll = INT64_MAX;
    VECTOR_FOREACH(code, &jit->active) {
        if ((*code)->next_poll <= now + MAX(SHORTEST_INTERVAL / 2, (now - (*code)->map.looked) / 2))
            poll_code(*code, now + POLL_PATIENCE);
        jit->next_poll = MIN(jit->next_poll, (*code)->next_poll);
    }
}

int64_t jit_next_poll(const struct jit *jit)
{
    return jit->next_poll;
}

void jit_tick(struct jit *jit)
{
    size_t kept = 0;

    VECTOR_FOREACH(code, &jit->active)
        if (!jit_code_is_behind(*code))
            jit_code_review(*code);
    VECTOR_FOREACH(code, &jit->active) {
        if ((*code)->ended && (*code)->references == 1 && !jit_code_is_behind(*code))
            release(*code);
        else
            jit->active.items[kept++] = *code;
    }
    jit->active.count = kept;
}

static void read_all(struct jit *jit, int64_t patience)
{
    int64_t deadline = clock_monotonic() + patience;

    VECTOR_FOREACH(code, &jit->active)
        if ((*code)->questions.count > 0 || (*code)->references > 2 || (*code)->ended)
            poll_code(*code, deadline);
    jit_tick(jit);
}

void jit_flush(struct jit *jit)
{
    read_all(jit, FLUSH_PATIENCE);
}

void jit_destroy(struct jit *jit)
{
    if (!jit)
        return;
    read_all(jit, FINAL_PATIENCE);
    VECTOR_FOREACH(code, &jit->active)
        release(*code);
    vector_free(&jit->active);
    hash_map_free(&jit->labels);
    arena_free(&jit->label_text);
    vector_free(&jit->provisional);
    free(jit);
}

struct jit_code *jit_code_create(struct jit *jit, uint32_t pid, int64_t born)
{
    struct jit_code *code = NEW(struct jit_code);

    *code = (struct jit_code){.jit = jit, .references = 1, .pid = pid, .ticket = -1};
    code->binary = binary_create("[jit]", ADDRESS_RUN_TIME, PROBLEM_NO_JIT_MAP);
    code->binary->generated = true;

    /* An address means something else in every process, of this daemon's time or another's. */
    code->binary->fingerprint = hash_u64((uint64_t)clock_wall()) ^ code->binary->serial;
    jit_file_init(&code->map, JIT_PERF_MAP, born);
    jit_file_init(&code->dump, JIT_DUMP, born);
    return code;
}

struct jit_code *jit_code_fork(struct jit_code *parent, uint32_t pid, int64_t time)
{
    struct jit_code *code = jit_code_create(parent->jit, pid, time);

    code->forked = time;
    code->binary->generator = parent->binary->generator;

    /* One that never ran its code has nothing to add to its own parent's. */
    if (!parent->active && parent->parent) {
        code->forked = parent->forked;
        parent = parent->parent;
    }
    if (parent->generation < MAX_GENERATIONS) {
        code->parent = parent;
        code->generation = parent->generation + 1;
        parent->references++;
    }
    return code;
}

static void enlist(struct jit_code *code)
{
    code->active = true;
    code->references++;
    vector_push(&code->jit->active, code);
}

struct jit_code *jit_code_of_recording(struct jit *jit, uint32_t pid, int map_fd)
{
    struct jit_code *code = jit_code_create(jit, pid, 0);

    jit->of_recording = true;
    code->map.format = JIT_RECORDED;
    enlist(code);
    attach(code, &code->map, map_fd);
    read_file(code, &code->map, INT64_MAX);
    code->map.looked = code->dump.looked = code->next_poll = INT64_MAX;
    return code;
}

/* /proc counts the time that the machine has slept, and the monotonic clock does not. */
static int64_t start_time_of(uint32_t pid)
{
    struct process_stat stat;

    return procfs_stat(pid, &stat) ? stat.start_time - clock_time_asleep() : clock_monotonic();
}

void jit_code_catch_up(struct jit_code *code, int64_t time)
{
    if (!code->active && code->jit->of_recording) {
        enlist(code);
        code->map.looked = code->next_poll = INT64_MAX;
    } else if (!code->active) {
        enlist(code);
        code->ticket = -ETIMEDOUT;
        code->last_change = clock_monotonic();
        if (code->map.born == 0)
            code->map.born = code->dump.born = start_time_of(code->pid);
    }
    /* Once it has ended its pid means another program, and nobody would return the ticket. */
    if (code->ticket == -ETIMEDOUT && !code->ended)
        code->ticket = host_watch_runtime(code->pid);
    if (MIN(code->map.looked, code->dump.looked) <= time && !code->ended && !jit_code_is_behind(code))
        poll_code(code, clock_monotonic() + POLL_PATIENCE);
}

void jit_code_end(struct jit_code *code, int64_t time)
{
    if (!code)
        return;
    if (code->ticket >= 0) {
        code->map.ended = code->dump.ended = time;
        poll_code(code, clock_monotonic() + POLL_PATIENCE);
        host_unwatch_runtime(code->ticket);
        code->ticket = -1;
    }
    code->ended = true;
    release(code);
}

bool jit_is_dump_marker(const char *path)
{
    return text_after(text_base_name(path), "jit-") &&
           (text_ends_with(path, ".dump") || text_ends_with(path, ".dump (deleted)"));
}

struct binary *jit_code_map(struct jit_code *code, const struct record *record)
{
    const struct mmap_record *mmap = &record->mmap;

    jit_code_catch_up(code, 0);
    if (jit_is_dump_marker(mmap->path) && code->dump.fd < 0 && code->ticket >= 0) {
        struct mapped_file file = {record->pid,  mmap->start, mmap->start + mmap->size,
                                   mmap->device, mmap->inode, mmap->path};

        attach(code, &code->dump, host_open_jitdump(code->ticket, &file));
        poll_code(code, clock_monotonic() + POLL_PATIENCE);
    }
    return code->binary;
}

void jit_code_set_generator(struct jit_code *code, enum generator generator)
{
    /* One process may hold several, and then the stricter rules apply. */
    if (code->binary->generator != GENERATOR_HOTSPOT)
        code->binary->generator = generator;
    if (generator == GENERATOR_HOTSPOT && !code->active)
        code->map.format = JIT_SNAPSHOTS;
}
