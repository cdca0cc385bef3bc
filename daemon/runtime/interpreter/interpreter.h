/* What is kept of a program that runs Python, Ruby or PHP. V8's runtime builds on it too. */
#pragma once

#include "cfi/rule.h"
#include "host/interpreter/identify.h"
#include "runtime/interpreter/code_table.h"
#include "runtime/interpreter/interleave.h"
#include "runtime/runtime.h"

struct interpreters {
    struct trace_sink sink;
    unsigned kinds; /* see struct runtime_options */
    struct code_table codes;
    struct binary *binaries[CODE_KIND_COUNT]; /* [python] and so on, which the calls are frames of */
    struct binary *regular_expression;

    /* Of the current sample. */
    struct call_runs calls;
    VECTOR(struct code_label) labels;
    frame_vector spare;
};

struct interpreted_program {
    struct program_state state;
    struct interpreters *all;
    uint32_t pid;

    struct interpreter_file file;
    struct binary *binary;
    uint64_t mapped_at, bias; /* an address of the binary's code in the process; how far it was moved */
    struct loop loop;         /* empty until it is needed */

    /* For PHP's compiled code, which alone is in shared memory. */
    uint64_t shared_code_start, shared_code_end;
    uint64_t loop_body; /* an address that has loop_rule; 0 until it is needed */
    struct rule loop_rule;

    bool attached; /* the BPF programs know of this very process */
    int64_t next_attempt;
};

/* For a zeroed all, which is then the context of detect(). It finds only the programs of these kinds. */
void interpreters_init(struct interpreters *all, const struct trace_sink *sink,
                       const struct runtime_options *options, unsigned kinds);
void interpreters_free(struct interpreters *all);

/* Call it with each sample. If the BPF programs do not know of the process yet, it tries now and then. */
void interpreted_program_attach(struct interpreted_program *program, int64_t time);

/* Counts a sample that should have had calls, by the reason why it has none. */
void interpreted_program_explain_absence(const struct interpreted_program *program);

/* Unless that has been done. address is in the binary, or 0. */
void interpreted_program_find_loop(struct interpreted_program *program, uint64_t address);

/* Adds the calls of a SECTION_CALLS to the frames. As merge() of struct runtime. */
enum problem interpreted_calls_merge(struct interpreted_program *program, struct reader steps,
                                     frame_vector *frames, enum problem cut);

/* Steps from a frame of generated code to its caller, if it is the interpreter's own. */
bool compiled_code_step(struct interpreted_program *program, struct reader steps, struct walk *walk,
                        const struct frame *callee, const struct frame *frame);
