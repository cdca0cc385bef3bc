#include "collect/procfs.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/neighbours.h"
#include "host/process_files.h"

int procfs_read(uint32_t pid, const char *name, size_t limit, struct buffer *contents)
{
    size_t end = contents->size + limit;
    char path[96];

    snprintf(path, sizeof(path), "/proc/%" PRIu32 "/%s", pid, name);
    int r = file_read_path(path, limit, contents);
    contents->size = MIN(contents->size, end);
    return r == -E2BIG ? 0 : r;
}

static void list_numbers(const char *path, u32_vector *numbers)
{
    DIR *folder = opendir(path);
    uint64_t number;

    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (parse_unsigned(entry->d_name, UINT32_MAX, &number) == 0)
            vector_push(numbers, (uint32_t)number);
    closedir(folder);
}

void procfs_list_processes(u32_vector *pids)
{
    list_numbers("/proc", pids);
}

void procfs_list_threads(uint32_t pid, u32_vector *tids)
{
    char path[32];

    snprintf(path, sizeof(path), "/proc/%" PRIu32 "/task", pid);
    list_numbers(path, tids);
}

bool procfs_stat(uint32_t pid, struct process_stat *ret)
{
    /* The fields, as numbered in proc(5). */
    enum {
        STATE = 3,
        PARENT = 4,
        OWN_TIMES = 14,
        CHILDREN_TIMES = 16,
        THREADS = 20,
        START = 22
    };
    CLEANUP(buffer_free) struct buffer contents = {0};
    uint64_t fields[START + 1];

    if (procfs_read(pid, "stat", 2 * KIB, &contents) < 0)
        return false;

    /* The name is in parentheses, and may hold any of its own. */
    char *text = buffer_text(&contents), *name = strchr(text, '('), *next = strrchr(text, ')');
    if (!name || !next || strlen(next) < 3)
        return false;
    *next = '\0';
    text_copy(ret->name, sizeof(ret->name), name + 1);
    ret->state = next[2];
    next += 3;
    for (int field = STATE + 1; field <= START; field++)
        fields[field] = strtoull(next, &next, 10);
    ret->parent_pid = (uint32_t)fields[PARENT];
    ret->thread_count = (uint32_t)fields[THREADS];

    int64_t tick = SECOND / sysconf(_SC_CLK_TCK);
    ret->start_time = (int64_t)fields[START] * tick;
    ret->own = (struct cpu_times){(int64_t)fields[OWN_TIMES] * tick, (int64_t)fields[OWN_TIMES + 1] * tick};
    ret->children = (struct cpu_times){(int64_t)fields[CHILDREN_TIMES] * tick,
                                       (int64_t)fields[CHILDREN_TIMES + 1] * tick};
    return true;
}

int64_t procfs_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

bool procfs_is_running(uint32_t pid)
{
    struct process_stat stat;

    return procfs_stat(pid, &stat) && (stat.state != 'Z' || stat.thread_count > 1);
}

uint32_t procfs_process_of(uint32_t tid)
{
    CLEANUP(buffer_free) struct buffer status = {0};

    (void)procfs_read(tid, "status", 4 * KIB, &status);
    const char *line = strstr(buffer_text(&status), "\nTgid:");
    return line && procfs_is_running(tid) ? (uint32_t)strtoul(line + strlen("\nTgid:"), NULL, 10) : 0;
}

static void describe_thread(struct record record, const struct record_sink *sink)
{
    CLEANUP(buffer_free) struct buffer name = {0};
    char file[32];

    snprintf(file, sizeof(file), "task/%" PRIu32 "/comm", record.tid);
    if (procfs_read(record.pid, file, 64, &name) < 0 || name.size == 0)
        return;
    name.size--; /* the line break */
    record.comm.name = buffer_text(&name);
    record_deliver(sink, &record);
}

/* Returns how many executable ones there were. */
static size_t describe_mappings(struct record record, const struct record_sink *sink)
{
    AUTO_CLOSE int fd = host_open_maps(record.tid);
    FILE *maps = fd < 0 ? NULL : fdopen(fd, "r");
    CLEANUP(neighbours_free) struct neighbours neighbours = {0};
    AUTO_FREE char *line = NULL;
    size_t capacity = 0, count = 0;

    if (!maps)
        return 0;
    take_fd(&fd);
    while (getline(&line, &capacity, maps) > 0)
        if (process_parse_mapping(line, &record.mmap)) {
            neighbours_deliver(&neighbours, record, sink);
            count += !record.mmap.is_data;
        }
    fclose(maps);
    return count;
}

/* Once the first thread has ended, only the others show the process's memory. 0 if there are none. */
static uint32_t find_other_thread(uint32_t pid)
{
    CLEANUP(u32_vector_free) u32_vector tids = {0};

    procfs_list_threads(pid, &tids);
    return tids.count > 1 ? tids.items[1] : 0;
}

void procfs_read_arguments(uint32_t pid, size_t limit, struct buffer *arguments)
{
    if (procfs_read(pid, "cmdline", limit, arguments) < 0 || arguments->size > 0)
        return;

    uint32_t tid = find_other_thread(pid);
    if (tid)
        (void)procfs_read(tid, "cmdline", limit, arguments);
}

void procfs_describe_mappings(uint32_t pid, int64_t time, const struct record_sink *sink)
{
    struct record record = {RECORD_MMAP, time, pid, .tid = pid};

    if (describe_mappings(record, sink) > 0)
        return;
    record.tid = find_other_thread(pid);
    if (record.tid)
        describe_mappings(record, sink);
}

bool procfs_describe(uint32_t pid, int64_t time, const struct record_sink *sink)
{
    CLEANUP(u32_vector_free) u32_vector tids = {0};
    struct process_stat stat;

    if (!procfs_stat(pid, &stat))
        return false;
    record_deliver(sink, &(struct record){RECORD_FOUND, time, pid, pid,
                                          .found = {stat.parent_pid, stat.start_time, clock_time_asleep()}});
    record_deliver(sink, &(struct record){RECORD_COMM, time, pid, pid, .comm = {.name = stat.name}});

    if (stat.thread_count > 1)
        procfs_list_threads(pid, &tids);
    VECTOR_FOREACH(tid, &tids)
        if (*tid != pid)
            describe_thread((struct record){RECORD_COMM, time, pid, .tid = *tid}, sink);

    procfs_describe_mappings(pid, time, sink);
    return true;
}
