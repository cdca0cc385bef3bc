/* What the BPF programs and the daemon agree on about interpreters: how the opener tells the programs where
 * to read, and what they send to the child. */
#pragma once

#include <linux/types.h>

#include "bpf/v8.h"

enum interpreter_kind {
    INTERPRETER_PYTHON = 1,
    INTERPRETER_RUBY,
    INTERPRETER_PHP,
    INTERPRETER_V8,
};

/* How a version of Python tells which of its frames one call of the interpreter's loop is running. */
enum python_runs {
    PYTHON_RUNS_SINGLE, /* each frame has a call of its own */
    PYTHON_RUNS_CFRAME, /* each call keeps a _PyCFrame on the native stack, which points to its top frame */
    PYTHON_RUNS_ENTRY,  /* each call links a frame without code, on the native stack, into the chain */
};

/* What a call's position is. */
enum line_format {
    LINES_DIRECT,      /* the line itself */
    LINES_PYTHON_3_8,  /* an offset in bytes, to look up in co_lnotab */
    LINES_PYTHON_3_10, /* an offset in instructions, to look up in that version's co_linetable */
    LINES_PYTHON_3_11, /* an offset in bytes, to look up in co_linetable */
};

/* Layouts hold offsets in bytes, and 0 for a field that the version lacks. */
struct python_layout {
    __u16 runs, line_format;
    __u16 object_type; /* in every object; the size of one that has a size comes next */
    __u16 thread_id, thread_cframe, top_frame; /* the last is in the cframe, if there is one */
    __u16 frame_previous, frame_code, frame_position, frame_owner, frame_copy_index;
    __u16 code_file, code_name, code_lines, code_first_line, code_version, code_copies;
    __u16 code_size; /* from 3.11, the bytecode follows */
    __u16 ascii_text, wide_text, width_shift;
};

struct ruby_layout {
    __u16 thread_context, frame_size, body_lines;
    __u16 short_text; /* where a string keeps text of its own; at 16, its length is among its flags */
};

struct php_layout {
    __u16 top_frame; /* in executor_globals */
    __u16 function_opcode_count, function_opcodes, function_file;
};

struct interpreter_layout {
    __u32 kind;
    union {
        struct python_layout python;
        struct ruby_layout ruby;
        struct php_layout php;
        struct v8_layout v8;
    };
};

/* Attached to a process by the opener. Whoever writes one can read that process, so the child never may. */
struct interpreter {
    __u64 start_stack, end_code; /* these change when the process goes on to another program */
    __u64 globals;               /* the address of PHP's executor_globals */
    struct interpreter_layout layout;
};

/* A SECTION_CALLS is an array of steps, leaf first. A chain that has neither kind of end is broken. */
enum step_type {
    STEP_CALL,     /* value is the identity of its code, or 0 if that could not be read */
    STEP_ENTRY,    /* ends the calls that one call of the loop runs; value is in its native frame, or 0 */
    STEP_RESUMER,  /* the calls that follow resumed this fiber, and have a native stack of their own */
    STEP_LOOP,     /* value is the address of some instruction of the loop */
    STEP_END,      /* the chain is whole */
    STEP_TOO_DEEP, /* there was no room for more */
};

struct step {
    __u64 value;
    __u32 position;
    __u32 type;
};

#define POSITION_UNKNOWN (~0U)

enum code_text {
    TEXT_CLASS,
    TEXT_NAME,
    TEXT_FILE,
    TEXT_LINES,
    TEXT_COUNT
};

#define CODE_TEXT_SIZE 4096
#define CODE_LINES_SIZE 16384

/* A SECTION_CODE. It is sent before the first step with its identity, and its texts follow it. */
struct code_head {
    __u64 identity;
    __u64 name_address; /* in place of a name that could not be read; else 0 */
    __u32 first_line;
    __u16 sizes[TEXT_COUNT]; /* in bytes */
    __u8 widths[TEXT_COUNT]; /* bytes a character, or 0 for text that is not to be converted */
    __u8 line_format;
    __u8 has_object; /* it is a method that was called on one */
};

/* The programs note each identity that they have sent, at its remainder by this. The child clears a note to
 * be told again. */
#define SENT_CODE_SLOTS 65536
