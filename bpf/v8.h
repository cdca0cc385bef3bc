/* What the BPF programs and the daemon agree on about V8, which runs Node's JavaScript. */
#pragma once

#include <linux/types.h>

/* Offsets are in bytes from an object's start. */
struct v8_layout {
    struct {
        __u16 function, shared, script, debug_info, scope_info;
        __u16 code, instructions;          /* the same, where a Code object holds its own instructions */
        __u16 bytecode, positions, places; /* the last two are kinds of arrays of bytes */
    } types;
    __u8 function_shared;
    __u8 shared_name, shared_script, shared_literal;
    __u8 scope_names;
    __u8 code_data; /* deoptimisation data, or baseline code's bytecode; its table of positions is next */
    __u8 code_start, code_size, code_flags;
    __u8 baseline_kind;                 /* Maglev's comes next, and then TurboFan's */
    __u8 data_literals, data_function;  /* indexes in deoptimisation data */
    __u8 bytecode_positions, bytecodes; /* in a BytecodeArray */
    __u8 offset_shift;                  /* 0 if a table of positions has signed offsets */
    __u8 safepoint_count;               /* where a table of safepoints has its length */
    __u8 translations;                  /* which set of opcodes they have, from 1; 0 if that is not known */
};

/* A SECTION_V8_CALLS is an array of these, leaf first. */
struct v8_call {
    __u64 frame;    /* its frame pointer; 0 for code near the leaf that may have no frame */
    __u64 identity; /* of its code, else of its function; 0 for a function that is built into V8 */
    __u64 start;    /* of its machine code, or 0 */
    __u32 size;
    __u32 position; /* an offset in that code or in its bytecode, or V8_NO_POSITION */
};

#define V8_NO_POSITION (~0U)
#define V8_MAX_CALLS 1000

/* Scripts, functions and code are sent in parts, before the first call that needs them. */
enum v8_part_type {
    /* Bytes follow these. number is how many came before. */
    V8_NAME,
    V8_POSITIONS,       /* from offsets in the bytecode, or in optimised code, to the source */
    V8_BYTECODES,       /* of baseline code */
    V8_BASELINE_SIZES,  /* how much machine code each of those became */
    V8_INLINING_PLACES, /* where each inlined function was called */
    V8_SAFEPOINTS,      /* the calls that optimised code makes */
    V8_EXITS,           /* where that code can be left for the interpreter */
    V8_TRANSLATIONS,    /* the frames that each exit of Maglev's code stands for */
    V8_SOURCE,          /* this may come after its script is complete */

    V8_UNREAD_SOURCE, /* reference is the address of a source that was not in memory, and number its size */
    V8_INLINED_FUNCTION, /* reference is its identity, and number its place */

    /* One of these completes an object. */
    V8_SCRIPT,   /* number is added to its lines */
    V8_FUNCTION, /* reference is its script */
    V8_BYTECODE, /* reference is the function of each of these three */
    V8_BASELINE,
    V8_OPTIMISED, /* number is 1 for Maglev's, which refers to each function by way of its bytecode */
};

/* A SECTION_V8_PART. */
struct v8_part {
    __u64 identity, reference;
    __u32 number;
    __u16 type;
    __u16 width; /* bytes a character */
};

#define V8_PART_SIZE 16384
#define V8_MAX_TABLE (32 * V8_PART_SIZE)
#define V8_MAX_SOURCE (128 << 20)
#define V8_MAX_INLINED 512
#define V8_PLACE_SIZE 16 /* the position of the call, and the index of its function among the literals */

/* An identity has two notes in the table of sent code: its own once it was sent, and this one once all that
 * it refers to was sent too. */
#define V8_SETTLED(identity) ((identity) + 1)
