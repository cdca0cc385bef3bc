/* CPython's chain of frames. */
#pragma once

#include "bpf/interpreters/chain.h"

#define CFRAME_PREVIOUS 16
#define OWNED_BY_INTERPRETER 3 /* or more, in the frames that have no code */

/* These count from an object's type. */
#define OBJECT_LENGTH 8
#define TYPE_OBJECT_SIZE 24
#define STRING_STATE 24
#define BYTES_DATA 24

/* These count from a string's width. */
#define STRING_COMPACT 8
#define STRING_ASCII 16

/* Python keeps each thread's state under a pthread key. It is the value that names this thread. */
__noinline __u64 python_find_thread(__u64 self, __u64 key_values)
{
    struct chain *chain = current_chain();

    if (!chain || !read_object(chain, key_values, OBJECT_SIZE))
        return 0;
    for (__u64 i = 0; i < OBJECT_SIZE / sizeof(__u64); i++)
        if (chain->object[i] >= SAMPLER_PAGE &&
            read_word(chain->object[i] + chain->interpreter.layout.python.thread_id) == self)
            return chain->object[i];
    return 0;
}

/* Goes on to the next call of the loop, whose frames end where those of the one further out begin. */
static __always_inline void python_enter_cframe(struct chain *chain, __u64 cframe)
{
    chain->python.cframe = cframe;
    chain->python.outer_cframe = read_word(cframe + CFRAME_PREVIOUS);
    chain->python.outer_frame =
        read_word(chain->python.outer_cframe + chain->interpreter.layout.python.top_frame);
}

static __always_inline enum progress python_begin(struct chain *chain)
{
    const struct python_layout *layout = &chain->interpreter.layout.python;
    __u64 self = cpu_thread_descriptor(bpf_get_current_task_btf()), keys = self + GLIBC_KEY_VALUES;
    __u64 holder = python_find_thread(self, keys) ?: python_find_thread(self, keys + OBJECT_SIZE);

    if (!holder)
        holder = python_find_thread(self, read_word(self + MUSL_KEY_VALUES));
    if (!holder)
        return CHAIN_ENDED;
    if (layout->thread_cframe)
        holder = read_word(holder + layout->thread_cframe);
    chain->frame = read_word(holder + layout->top_frame);
    if (chain->frame && layout->runs == PYTHON_RUNS_CFRAME)
        python_enter_cframe(chain, holder);
    return chain->frame ? CHAIN_GOES_ON : CHAIN_ENDED;
}

__noinline int python_take_text(__u64 which, __u64 string)
{
    struct chain *chain = current_chain();

    if (!chain || !read_object(chain, string, STRING_READ_SIZE))
        return false;

    const struct python_layout *layout = &chain->interpreter.layout.python;
    __u64 length = FIELD(__u64, chain, layout->object_type + OBJECT_LENGTH);
    if (which == TEXT_LINES)
        return take_text(which, string + layout->object_type + BYTES_DATA, length, 0);

    __u32 state = FIELD(__u32, chain, layout->object_type + STRING_STATE) >> (layout->width_shift & 31);
    __u64 width = state & 7, text = state & STRING_ASCII ? layout->ascii_text : layout->wide_text;
    return state & STRING_COMPACT &&
           take_text(which, string + text, length * width, state & STRING_ASCII ? 0 : width);
}

static __always_inline bool python_take_texts(struct chain *chain, __u64 name, __u64 file, __u64 lines)
{
    return (knows_text(chain, TEXT_NAME, name) || python_take_text(TEXT_NAME, name)) &&
           (knows_text(chain, TEXT_FILE, file) || python_take_text(TEXT_FILE, file)) &&
           (knows_text(chain, TEXT_LINES, lines) || python_take_text(TEXT_LINES, lines));
}

/* The type is known by the size of its objects. Its symbol may have been moved into the program that embeds
 * Python, and its name is on a page that a forked process has not touched. */
static __always_inline bool python_is_code(struct chain *chain, __u64 type)
{
    const struct python_layout *layout = &chain->interpreter.layout.python;

    if (type != chain->python.code_type &&
        read_word(type + layout->object_type + TYPE_OBJECT_SIZE) == layout->code_size)
        chain->python.code_type = type;
    return type && type == chain->python.code_type;
}

/* Takes a frame's instruction pointer. Without the GIL, each thread runs a copy of the bytecode. */
static __always_inline __u32 python_position(struct chain *chain, __u64 code, __u64 pointer, __u32 copy)
{
    const struct python_layout *layout = &chain->interpreter.layout.python;

    if (layout->line_format != LINES_PYTHON_3_11)
        return pointer;
    if (copy == 0)
        return pointer - code - layout->code_size;
    return pointer - read_word(read_word(code + layout->code_copies) + sizeof(__u64) * (1 + (__u64)copy));
}

__noinline int python_add_call(__u64 code, __u64 position)
{
    struct chain *chain = current_chain();

    if (!chain)
        return false;

    const struct python_layout *layout = &chain->interpreter.layout.python;
    if (!read_object(chain, code, layout->code_lines + sizeof(__u64)) ||
        !python_is_code(chain, FIELD(__u64, chain, layout->object_type)))
        return false;

    __u64 name = FIELD(__u64, chain, layout->code_name), file = FIELD(__u64, chain, layout->code_file);
    __u64 lines = FIELD(__u64, chain, layout->code_lines);
    __u64 first_line = FIELD(__u32, chain, layout->code_first_line);
    __u64 version = layout->code_version ? FIELD(__u32, chain, layout->code_version) : 0;

    /* The interpreter's own stand-in for the caller of __init__, which its tracebacks leave out too. */
    if (name == file && first_line == 0)
        return true;

    /* Where Python numbers its code objects, their texts need be read only to send them. */
    __u64 identity = mix(mix(mix(mix(chain->salt, code), name), lines), version << 32 | first_line);
    if (version && was_sent(identity))
        return add_step(STEP_CALL, identity, position);

    bool readable = python_take_texts(chain, name, file, lines);
    if (!version)
        identity = hash_texts(chain, identity);
    if (readable && (was_sent(identity) || send_code(identity, first_line, layout->line_format, false)))
        return add_step(STEP_CALL, identity, position);
    return add_step(STEP_CALL, 0, POSITION_UNKNOWN);
}

/* A chain is whole only if it ends with the end of a run: a generator is unlinked just before it is left. */
static __always_inline enum progress python_step(struct chain *chain)
{
    const struct python_layout *layout = &chain->interpreter.layout.python;
    __u64 frame = chain->frame, native = 0;

    /* The lowest bits tag the reference. */
    __u64 code = frame_word(chain, frame + layout->frame_code) & ~3ULL;
    __u64 pointer = frame_word(chain, frame + layout->frame_position);
    __u32 copy = layout->frame_copy_index ? frame_word(chain, frame + layout->frame_copy_index) : 0;
    __u8 owner = layout->frame_owner
                     ? frame_word(chain, frame + layout->frame_owner) >> layout->frame_owner % 8 * 8
                     : 0;
    chain->frame = frame_word(chain, frame + layout->frame_previous);

    if (owner >= OWNED_BY_INTERPRETER) {
        native = frame;
    } else if (!python_add_call(code, python_position(chain, code, pointer, copy))) {
        return CHAIN_BROKEN;
    } else if (layout->runs == PYTHON_RUNS_CFRAME && chain->frame == chain->python.outer_frame) {
        native = chain->python.cframe;
        python_enter_cframe(chain, chain->python.outer_cframe);
    } else if (layout->runs != PYTHON_RUNS_SINGLE) {
        return CHAIN_GOES_ON;
    }
    add_step(STEP_ENTRY, native, 0);
    return chain->frame ? CHAIN_GOES_ON : CHAIN_ENDED;
}
