/* What every source yields, in time order. A record and all it points to last only until it is delivered. */
#pragma once

#include "base/reader.h"
#include "cfi/registers.h"
#include "model/event.h"

enum record_type {
    RECORD_SAMPLE,
    RECORD_BLOCKED,     /* a sample's stack without a weight: where the thread's place is, from now on */
    RECORD_WAITED,      /* a sample's weight without a stack: time that the thread spent at that place */
    RECORD_WAITING,     /* the thread has been at that place for the sample's weight, and still is */
    RECORD_SECTIONS,    /* what BPF copied for a runtime, and later samples of the process rely on */
    RECORD_MMAP,        /* executable memory was mapped, over whatever was there */
    RECORD_COMM,        /* a thread has a name, perhaps through exec */
    RECORD_FORK,        /* a thread began, or a process if tid is pid */
    RECORD_FOUND,       /* a process was found running; its threads and mappings follow */
    RECORD_EXIT,        /* a thread ended */
    RECORD_KERNEL_CODE, /* the kernel loaded a BPF program or the like */
    RECORD_HEAP,        /* see heap_record.h */
    RECORD_BUILD_ID,    /* a recording tells the build ID of the file at some path, as in an mmap record */
    RECORD_LOST,
    RECORD_GAP, /* from now on, records of any process's mappings, forks and execs may be missing */
    RECORD_CLOCK,
};

/* Addresses, leaf first: an instruction's, then return addresses. */
struct call_chain {
    const uint64_t *addresses;
    size_t depth;
};

struct arch;

struct memory_copy {
    uint64_t address;
    const uint8_t *bytes;
    size_t size;
};

/* A thread's user state, to be unwound. */
struct stack_copy {
    const struct arch *arch;
    struct registers registers;
    struct memory_copy stack; /* from the stack pointer, or somewhat below it */

    /* The stack that was left for this one, by a signal or by Go's runtime; empty if there is none. */
    struct memory_copy other;
    uint64_t resume_ip, resume_sp, resume_link; /* where it was left, if the runtime noted that */

    struct memory_copy code; /* a few instructions from the next one on, if the source has them */
};

/* A frame as text gives it. Text may be NULL; equal text has one address, for as long as the source lives. */
struct named_frame {
    uint64_t address;
    uint64_t offset; /* in the function, or UINT64_MAX */
    const char *name, *path, *file;
    uint32_t line;
    bool inlined; /* into the next frame, if that has the same address */
    bool kernel;
};

/* The source's number for the cgroup is of no use, so /proc must tell. */
#define CGROUP_UNNUMBERED UINT64_MAX

struct sample_record {
    const struct event_type *event;
    uint32_t cpu;
    uint64_t count, weight; /* see struct sample */
    enum sample_action action;
    uint64_t block;
    uint32_t place;     /* a small number, in the records of waits */
    uint64_t cgroup_id; /* 0 if unknown, or CGROUP_UNNUMBERED */
    struct call_chain kernel;

    /* The user side: a copy, or else a chain that the source has walked. A kernel thread has neither. */
    const struct stack_copy *copy;
    struct call_chain user;
    bool user_cut; /* the chain is known to stop short */

    struct reader sections; /* what BPF copied for runtimes; see collect/sections.h */

    /* For recordings. */
    bool has_chain;      /* call chains were asked for */
    uint64_t link;       /* the link register that goes with the user chain, or 0 */
    bool at_depth_limit; /* this one is as long as they get */
    bool from_branches;  /* the user chain is the processor's record of calls, not a walk of frame pointers */
    const struct named_frame *named; /* leaf first, in place of all the above */
    size_t named_count;
};

struct mmap_record {
    uint64_t start, size, offset;
    const char *path; /* or //anon, [vdso] and the like */
    uint64_t device, inode;
    const uint8_t *build_id; /* in place of device and inode, in some recordings */
    size_t build_id_size;
    bool kernel; /* only recordings map the kernel and its modules */

    /* From /proc, for memory that may hold a copy of a file's code: the first mapping of the file beside it.
     * Else NULL. */
    const struct mmap_record *neighbour;
    bool is_data; /* it is not executable; of what is delivered, only a neighbour can be so */
};

enum loss {
    LOSS_SAMPLES,
    LOSS_SHORT_THREADS, /* samples that were due, but not taken */
    LOSS_PROCESS_RECORDS,
    LOSS_THROTTLED, /* counts pauses */
    LOSS_HEAP_SENDERS,
};

struct record {
    enum record_type type;
    int64_t time; /* monotonic */
    uint32_t pid, tid;
    union {
        struct sample_record sample;
        struct reader sections;
        struct mmap_record mmap;
        const struct heap_record *heap;
        struct {
            const char *name;
            bool exec;
        } comm;
        struct {
            uint32_t parent_pid, parent_tid;
        } fork;
        struct {
            uint32_t parent_pid;
            int64_t start_time;  /* counts the time that the machine had slept by then */
            int64_t time_asleep; /* which is at most this */
        } found;
        struct {
            uint64_t start, size;
            const char *name; /* NULL if the code was unloaded */
        } kernel_code;
        struct {
            enum loss what;
            uint64_t count;
        } lost;
        struct {
            int64_t until;
        } gap;
        struct {
            int64_t wall_offset; /* from now on */
        } clock;
    };
};

static inline bool record_has_sample(const struct record *record)
{
    return record->type == RECORD_SAMPLE || record->type == RECORD_BLOCKED || record->type == RECORD_WAITED ||
           record->type == RECORD_WAITING;
}

struct record_sink {
    void (*deliver)(void *context, const struct record *record);
    void *context;
};

static inline void record_deliver(const struct record_sink *sink, const struct record *record)
{
    sink->deliver(sink->context, record);
}
