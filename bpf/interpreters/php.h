/* PHP's chain of zend_execute_data. Offsets that are the same in every version are here. */
#pragma once

#include "bpf/interpreters/chain.h"

#define CALL_OPCODE 0
#define CALL_GENERATOR 16
#define CALL_FUNCTION 24
#define CALL_THIS 32
#define CALL_FLAGS 40 /* the lowest byte is the type of $this */
#define CALL_PREVIOUS 48
#define CALL_BEGINS_RUN 0x20000
#define PHP_OBJECT 8

#define FUNCTION_TYPE 0
#define FUNCTION_NAME 8
#define FUNCTION_CLASS 16
#define FUNCTION_INTERNAL 1
#define FUNCTION_USER 2
#define FUNCTION_EVAL 4

#define CLASS_NAME 8
#define PHP_STRING_LENGTH 16
#define PHP_STRING_TEXT 24
#define OPCODE_SIZE 32
#define OPCODE_LINE 24

#define GENERATOR_CALL 56
#define GENERATOR_WAITER_COUNT 160
#define GENERATOR_WAITER 168
#define GENERATOR_PLACEHOLDER 184

static __always_inline enum progress php_begin(struct chain *chain, const user_registers *registers)
{
    bpf_probe_read_kernel(&chain->php.live_frame, sizeof(__u64), &registers->CPU_PHP_FRAME);
    bpf_probe_read_kernel(&chain->php.live_opcode, sizeof(__u64), &registers->CPU_PHP_OPCODE);
    if (!read_user(&chain->frame, sizeof(chain->frame),
                   chain->interpreter.globals + chain->interpreter.layout.php.top_frame))
        return CHAIN_ENDED;

    /* The globals are the first thread's. Others are those of libraries, and run no PHP. */
    return chain->head.pid == chain->head.tid ? CHAIN_GOES_ON : CHAIN_ENDED;
}

__noinline int php_take_text(__u64 which, __u64 string)
{
    struct chain *chain = current_chain();

    return chain && read_object(chain, string, STRING_READ_SIZE) &&
           take_text(which, string + PHP_STRING_TEXT, FIELD(__u64, chain, PHP_STRING_LENGTH), 0);
}

/* Of the function that was just read. The frame's own note of its opcode is renewed only before a call. */
static __always_inline __u32 php_line(const struct chain *chain, __u64 frame, __u64 noted)
{
    const struct php_layout *layout = &chain->interpreter.layout.php;
    __u64 first = FIELD(__u64, chain, layout->function_opcodes), live = chain->php.live_opcode - first;
    __u64 size = (__u64)FIELD(__u32, chain, layout->function_opcode_count) * OPCODE_SIZE;
    __u64 offset =
        frame == chain->php.live_frame && live < size && live % OPCODE_SIZE == 0 ? live : noted - first;
    __u32 line;

    return offset < size && read_user(&line, sizeof(line), first + offset + OPCODE_LINE) ? line
                                                                                         : POSITION_UNKNOWN;
}

/* Returns the function's type, or 0 if it is none. */
__noinline int php_add_call(__u64 frame)
{
    struct chain *chain = current_chain();

    if (!chain || !read_object(chain, frame_word(chain, frame + CALL_FUNCTION),
                               chain->interpreter.layout.php.function_file + sizeof(__u64)))
        return 0;

    __u64 name = FIELD(__u64, chain, FUNCTION_NAME), class = FIELD(__u64, chain, FUNCTION_CLASS);
    __u64 file = 0, line = POSITION_UNKNOWN;
    int type = FIELD(__u8, chain, FUNCTION_TYPE);

    if (type == FUNCTION_USER || type == FUNCTION_EVAL) {
        file = FIELD(__u64, chain, chain->interpreter.layout.php.function_file);
        line = php_line(chain, frame, frame_word(chain, frame + CALL_OPCODE));
    } else if (type != FUNCTION_INTERNAL) {
        return 0;
    } else if (!name) {
        return add_step(STEP_RESUMER, 0, 0) ? type : 0; /* the bottom of a fiber */
    }

    if (class && class != chain->php.class) {
        chain->php.class = class;
        chain->php.class_name = read_word(class + CLASS_NAME);
    }

    __u64 class_name = class && name ? chain->php.class_name : 0;
    bool has_object = (__u8)frame_word(chain, frame + CALL_FLAGS) == PHP_OBJECT;
    bool readable = (class_name || !class || !name) &&
                    (knows_text(chain, TEXT_CLASS, class_name) || php_take_text(TEXT_CLASS, class_name)) &&
                    (knows_text(chain, TEXT_NAME, name) || php_take_text(TEXT_NAME, name)) &&
                    (knows_text(chain, TEXT_FILE, file) || php_take_text(TEXT_FILE, file));

    /* Each closure has a copy of its function, so that address would only make more identities. */
    __u64 identity = hash_texts(chain, mix(mix(chain->salt, file), has_object));
    readable = readable && (was_sent(identity) || send_code(identity, 0, LINES_DIRECT, has_object));
    return add_step(STEP_CALL, readable ? identity : 0, line) ? type : 0;
}

/* One placeholder stands for all the generators that wait in `yield from` for the one that runs. This adds
 * the next of them, and moves on after the one that owns the placeholder. */
static __always_inline enum progress php_step_waiter(struct chain *chain, __u64 placeholder)
{
    __u64 inner = chain->php.generator, waiter = read_word(inner + GENERATOR_WAITER);
    __u64 frame = read_word(waiter + GENERATOR_CALL);

    if ((__u32)read_word(inner + GENERATOR_WAITER_COUNT) != 1 || !php_add_call(frame))
        return CHAIN_BROKEN;
    chain->php.generator = waiter;
    chain->frame = waiter + GENERATOR_PLACEHOLDER == placeholder
                       ? frame_word(chain, placeholder + CALL_PREVIOUS)
                       : placeholder;
    return CHAIN_GOES_ON;
}

static __always_inline enum progress php_step(struct chain *chain)
{
    __u64 frame = chain->frame;
    bool has_function = frame && frame_word(chain, frame + CALL_FUNCTION);

    if (frame && !has_function && frame_word(chain, frame + CALL_THIS) + GENERATOR_PLACEHOLDER == frame)
        return php_step_waiter(chain, frame);

    /* Only now is it known that no waiting generator belongs to the run before. */
    if (chain->php.entry_due)
        add_step(STEP_ENTRY, 0, 0);
    chain->php.entry_due = false;
    if (!frame)
        return CHAIN_ENDED;

    chain->frame = frame_word(chain, frame + CALL_PREVIOUS);
    if (!has_function)
        return CHAIN_GOES_ON;
    chain->php.generator = frame_word(chain, frame + CALL_GENERATOR);

    int type = php_add_call(frame);
    chain->php.entry_due =
        type != FUNCTION_INTERNAL && frame_word(chain, frame + CALL_FLAGS) & CALL_BEGINS_RUN;
    return type ? CHAIN_GOES_ON : CHAIN_BROKEN;
}
