/* A runtime knows frames that the unwinder and the symbol tables do not: those of interpreted or generated
 * code. Each is a row of the table in runtime_set.c. Everything here belongs to the resolver's thread, and
 * must never wait for a profiled process. */
#pragma once

#include "process/process_table.h"
#include "runtime/target_memory.h"
#include "unwind/walk.h"

/* What a machine offers to the runtimes. */
struct runtime_options {
    unsigned kinds;       /* the bit 1 << kind for each enum code_kind that is to be read from memory */
    uint64_t *sent_codes; /* see SENT_CODE_SLOTS; NULL without BPF */
    struct target_memories *memories; /* NULL for a recording */

    /* Only for a recording: the perf map that came with one of its processes, or a negative number. */
    int (*open_recorded_map)(const void *recording, uint32_t pid);
    const void *recording;
};

enum poll_reason {
    POLL_DUE,   /* the time that next_poll() gave has come */
    POLL_TICK,  /* about twice a second */
    POLL_FLUSH, /* the store is about to be read, so late names are wanted now */
};

/* Unwinds a sample for the sake of what the runtimes' steps do on the way, and drops its frames. Only for a
 * sample that has a copy of its stack. */
struct rehearsal {
    enum problem (*unwind)(const struct rehearsal *rehearsal);
};

struct runtime {
    /* What it keeps over all processes, which is the context of the calls below. Copies both arguments. It
     * is destroyed after every state has ended. */
    void *(*create)(const struct trace_sink *sink, const struct runtime_options *options);
    void (*destroy)(void *context);

    /* Sees each executable mapping of every process, and sets *state once the process proves to be its own.
     * *binary is the mapped file, or NULL for anonymous memory; it may put another in its place. */
    void (*detect)(void *context, const struct process *process, const struct record *record,
                   struct binary **binary, struct program_state **state);

    /* Takes the sections that BPF sent ahead of a process's samples, to describe its code. May be NULL. */
    void (*describe)(void *context, uint32_t pid, struct reader sections);

    /* Reads what a sample of such a process will need from its memory. While this returns false, the sample
     * is held back, and is offered again after each answer. If it has waited for too long it goes on to the
     * calls below regardless, so those use only what has been read. Other samples come in between. May be
     * NULL. */
    bool (*prepare)(struct program_state *state, const struct record *record,
                    const struct rehearsal *rehearsal);

    /* Goes on with reads that no sample waits for, since answers may have come. May be NULL. */
    void (*resume)(void *context);

    /* Takes part in unwinding: is offered each frame in generated code of such a process, before the unwinder
     * guesses at it. See struct walk_guide. May be NULL. */
    bool (*step)(struct program_state *state, const struct record *record, struct walk *walk,
                 const struct frame *callee, struct frame *frame);

    /* Names, adds or removes frames of a sample of such a process. Their labels must last until its next
     * call. cut says why the stack stops short, and so does the result. */
    enum problem (*merge)(struct program_state *state, const struct record *record, frame_vector *frames,
                          enum problem cut);

    /* For work between samples, a few milliseconds at a time; both may be NULL. The time is monotonic, and
     * INT64_MAX if nothing is due. The samples so far are fetched at that time too. */
    void (*poll)(void *context, enum poll_reason reason);
    int64_t (*next_poll)(const void *context);
};

extern const struct runtime interpreter_runtime, hotspot_runtime, v8_runtime, jit_runtime;
