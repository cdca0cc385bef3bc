/* What is kept of the programs that run V8. Private to this folder. */
#pragma once

#include "runtime/interpreter/interpreter.h"
#include "runtime/v8/objects.h"

typedef VECTOR(struct v8_call) v8_call_vector;

struct v8 {
    struct interpreters programs; /* they are found and attached as the interpreters are */
    struct v8_objects objects;
    struct hash_map bytecode_sizes; /* see v8_bytecode_sizes(); by a binary's serial */

    /* Of the current sample. */
    v8_call_vector calls;
    frame_vector frames;
    struct code_label labels[TRACE_MAX_DEPTH];
};

static inline struct v8 *v8_of(const struct interpreted_program *program)
{
    return (struct v8 *)program->all;
}

/* The table in the program's binary of how long each kind of bytecode is. Empty if it has been stripped. */
struct reader v8_bytecode_sizes(const struct interpreted_program *program);

/* Adds the functions that a call is in at an offset to v8->frames, innermost first. Unless it is the leaf,
 * the offset is that of the last byte of a call, or one in bytecode. */
void v8_add_functions(const struct interpreted_program *program, uint64_t identity, uint32_t offset,
                      bool is_leaf);

/* Adds a frame for a function that is not known. */
void v8_add_unnamed(struct v8 *v8, enum problem problem);

/* V8 generates its builtins when it is built, and unlike its C++ they have no unwind tables. */
bool v8_is_builtin(const struct interpreted_program *program, const struct frame *frame);

/* Puts the calls of a SECTION_V8_CALLS among the frames. As merge() of struct runtime. */
enum problem v8_merge_calls(const struct interpreted_program *program, const struct sample_record *sample,
                            struct reader calls, frame_vector *frames, enum problem cut);
