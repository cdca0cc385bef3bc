/* What the BPF programs and the daemon agree on. */
#pragma once

#include <linux/types.h>

/* A perf event's children inherit its program but not its cookie, so each kind of event gets a program of
 * its own, which knows its number. */
#define SAMPLER_SLOTS 16

#ifdef __aarch64__
#define SAMPLER_REGISTERS 33
#else
#define SAMPLER_REGISTERS 17
#endif

/* Memory is copied in pieces of this size, which is the smallest that a page can have. */
#define SAMPLER_PAGE 4096
#define SAMPLER_STACK_PAGES 257 /* 1 MiB, wherever in a page the stack pointer is */
#define SAMPLER_OTHER_PAGES 17
#define SAMPLER_SECTION_PAGES 8
/* With the two words before them, this is as much as a value of a per-CPU map holds. */
#define SAMPLER_SECTIONS_SIZE (SAMPLER_SECTION_PAGES * SAMPLER_PAGE - 16)
#define SAMPLER_MAX_PAGES (SAMPLER_SECTION_PAGES + SAMPLER_STACK_PAGES + SAMPLER_OTHER_PAGES)
#define SAMPLER_KERNEL_DEPTH 127
#define SAMPLER_CODE_SIZE 64

/* A stack pointer further than this below a supposed top belongs to some other stack. */
#define LARGEST_STACK (64UL << 20)

/* Of a stack whose top is not known, such as a coroutine's, this much is copied if it can be read. */
#define GUESSED_SIZE (64UL * 1024)

/* How many places of blocking are told apart in one thread. Time at one that could not be captured goes to
 * the place of this number, which has no stack. */
#define SAMPLER_PLACES 8

struct sampler_settings {
    __u32 ring_size;
    __u32 wake_size;     /* the daemon is woken while more than this is waiting */
    __u64 pid_namespace; /* the inode of the daemon's */
    __u32 slots;         /* how many of the programs are needed */
    __u32 off_cpu;
    __u32 interpreters; /* whether to look for any */
};

struct sampler_counters {
    __u64 lost; /* records for which the ring had no room */
};

enum sampler_type {
    SAMPLER_SAMPLE,   /* a struct sampler_stack; source is the slot */
    SAMPLER_BLOCKED,  /* likewise; source is a place, whose stack this is from now on */
    SAMPLER_WAITED,   /* only a head; weight is the time that was spent at the place in source */
    SAMPLER_SECTIONS, /* a head, and sections that later samples of the process rely on */
    SAMPLER_WAITING,  /* only a head; the thread has been at the place in source for weight, and still is */
};

/* What a runtime needs beyond registers and stacks travels in sections, which no other code looks into. */
enum sampler_section_tag {
    SECTION_CALLS = 1, /* these two are in interpreter.h */
    SECTION_CODE,
    SECTION_V8_CALLS, /* and these in v8.h */
    SECTION_V8_PART,
};

struct sampler_section {
    __u32 tag;
    __u32 size; /* of what follows */
};

struct sampler_head {
    __u64 time;
    __u64 weight;
    __u64 cgroup_id;
    __u32 pid, tid; /* in the daemon's namespace: 0 if outside it, ~0 if the thread has lost its id */
    __u32 cpu;
    __u16 type, source;
};

enum sampler_user {
    SAMPLER_USER_NONE, /* a kernel thread, or one that has given up its memory */
    SAMPLER_USER_32,
    SAMPLER_USER_64,
};

struct sampler_stack {
    struct sampler_head head;
    __u64 registers[SAMPLER_REGISTERS]; /* numbered as in DWARF */

    /* Three things follow, each from the start of a page: the sections, the stack in use, and the one that it
     * was switched to from, if any. */
    __u64 sections_size;
    __u64 stack_address, other_address;
    __u16 stack_pages, other_pages;
    __u16 kernel_depth;
    __u16 user;
    __u64 resume_ip, resume_sp, resume_link; /* where the other stack was left, if its runtime noted that */

    __u8 code[SAMPLER_CODE_SIZE]; /* at the instruction pointer; zeroes if it cannot be read */
    __u64 kernel[SAMPLER_KERNEL_DEPTH];
};

#define SAMPLER_SLEEPING_PROCESSES 32768

/* A thread that was asleep before it could be seen to block. Its stack is left for the opener to copy. */
struct sampler_sleeper {
    struct sampler_stack stack;
    __u64 thread_pointer, main_top;
    __u64 switches; /* how often it had left a CPU */
};
