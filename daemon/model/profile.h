/* What a cursor yields. Everything here belongs to the cursor and lives until it is closed, except
 * struct sample and struct sum, which live until the next one is read.
 *
 * Each kind of object is numbered 1, 2, 3... with the first used first, and equal objects from different
 * segments are one object, so a format can keep its own notes in a vector indexed by id. Text is never
 * NULL, and has been through text_make_printable(): valid UTF-8 without control characters. */
#pragma once

#include "base/params.h"
#include "model/event.h"
#include "model/frame.h"

struct stored_event {
    uint32_t id;
    const char *name;
    enum event_kind kind;
    enum event_unit unit;
    uint64_t samples; /* in the selection: the sum of count */
    uint64_t weight;  /* likewise */
    int64_t first_time, last_time;
    int64_t began; /* first_time, or earlier if it has waits */
};

/* Its samples differ so much in weight that counting them would mean nothing. */
static inline bool event_has_waits(const struct stored_event *event)
{
    return event->kind == EVENT_OFF_CPU || event->kind == EVENT_WALL;
}

static inline bool event_is_cpu_time(const struct stored_event *event)
{
    return event->kind == EVENT_COUNTER && event->unit == UNIT_NANOSECONDS;
}

static inline const char *event_unit_name(enum event_unit unit)
{
    static const char *const names[] = {
        [UNIT_COUNT] = "count", [UNIT_NANOSECONDS] = "nanoseconds", [UNIT_BYTES] = "bytes"};

    return names[unit];
}

struct stored_process {
    uint32_t id;
    uint32_t pid, parent_pid; /* 0 if unknown */
    int64_t start_time;       /* monotonic, on its host: it only tells processes of one pid apart */
    uint32_t exec_count;
    const char *name;
    const char *executable;
    const char *command_line; /* the arguments, joined by spaces; "" if they were not seen */
    const char *host;
};

/* A thread's labels, and those of the daemon that sampled it. */
struct stored_labels {
    uint32_t id;
    const char *cgroup;
    const char *unit;
    const char *container;
    param_list others;   /* all but those and host */
    size_t daemon_count; /* so many of the others, from the first, are the segment's and not the thread's */
};

/* A thread whose name or labels change becomes another object. */
struct stored_thread {
    uint32_t id;
    uint32_t tid;
    const char *name;
    const struct stored_process *process;
    const struct stored_labels *labels;
};

struct stored_section {
    const char *name;
    uint64_t address, size;
};

struct stored_binary {
    uint32_t id;
    const char *path;     /* or a name in brackets: [kernel], [vdso], [jit], [unknown] */
    const char *name;     /* the last part of path */
    const char *build_id; /* hex; "" if it has none */
    enum address_kind address_kind;
    bool kernel;
    const struct stored_section *sections; /* the executable ones, by address, if the file was read */
    size_t section_count;
};

struct function {
    uint32_t id;
    uint32_t name_id; /* equal for functions of equal full_name, whatever their binary; numbered like ids */
    const char *name; /* demangled; BASENAME+0xSTART if it has none */
    const char *full_name;    /* to show where a file cannot be: `run (jobs.py)` for a script, else name */
    const char *linkage_name; /* as in the symbol table; the same as name if there is no other */
    const char *file;         /* where it is declared, or "" */
    uint32_t line;            /* likewise, or 0 */
    uint64_t start, size;     /* its code, if known; 0 where it was inlined */
    bool named;               /* false if name is made of an address */
    uint32_t local; /* 0 unless STB_LOCAL; then 1 for the first such of its name, by address, and so on */
    enum code_kind kind;
    const struct stored_binary *binary;
};

struct source_line {
    const struct function *function;
    const char *file; /* "" if unknown */
    uint32_t file_id; /* equal for equal files; 0 for "" */
    uint32_t line;    /* 0 if unknown */
};

/* One machine frame. A leaf's address is the sampled instruction's; a caller's is its return address
 * minus one, so it lies within the call. A stack that does not reach its thread's entry has, outermost, a
 * location whose one function is named [truncated]. */
struct location {
    uint32_t id;
    const struct stored_binary *binary;
    uint64_t address;
    size_t line_count;               /* at least 1 */
    const struct source_line *lines; /* the innermost inlined function first, the real function last */
};

struct sample {
    int64_t time;     /* wall */
    int64_t duration; /* of a wait, which ends at time, as far as it is selected; else 0 */
    bool is_waiting;  /* it is of off-CPU time, though perhaps without a duration */
    const struct stored_event *event;
    const struct stored_thread *thread;
    uint32_t cpu;    /* or CPU_UNKNOWN */
    uint64_t count;  /* how many samples this one stands for: 1, unless the data was thinned or aggregated */
    uint64_t weight; /* of all of them together, in the event's unit: a counter's period */
    enum sample_action action;
    uint64_t block;       /* heap events: which allocation, unique on its host */
    uint64_t allocations; /* heap events: how many like it the block stands for; its count is always 1 */
};

/* For tables with one column of counts: the samples, or allocations, that a sample stands for. */
static inline uint64_t sample_multiplicity(const struct sample *sample)
{
    return sample->event->kind == EVENT_HEAP ? sample->allocations : sample->count;
}

/* What some samples come to. */
struct amount {
    uint64_t samples, weight;
    double variance; /* of weight, from sampling: the sum of the squares of the samples' weights */
};

struct allocated {
    uint64_t allocations, bytes;
};

/* What a sum's amount is. The values are stored: see segment/sums.h. */
enum sum_role {
    SUM_OF_STACK = 0,

    /* Costs of one function, only for a reader that asks for them. See upkeep/sums/function_sums.h. */
    SUM_SELF = 1,
    SUM_OWN = 2,
    SUM_TOTAL = 3,
    SUM_UNNAMED_TOTAL = 4,

    /* No cursor yields these. The weight is a wall time. */
    SUM_FIRST_TIME = 5,
    SUM_LAST_TIME = 6,
    SUM_BEGINNING = 7, /* the first time, or the start of a wait */
};

/* Some samples of one thread and stack together. */
struct sum {
    const struct stored_thread *thread;
    enum sum_role role;
    struct amount amount; /* heap events: of the blocks that are live at the end of the span */
    bool is_waiting;      /* they are of off-CPU time */

    /* Heap events only. */
    uint64_t live_allocations; /* that those blocks stand for */
    struct allocated made;     /* within the span, freed or not */
};
