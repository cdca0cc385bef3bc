/* Ruby's array of control frames. Offsets that are the same in every version are here. */
#pragma once

#include "bpf/interpreters/chain.h"

#define THREAD_VECTOR_WORDS 32

#define CONTEXT_STACK 0
#define CONTEXT_STACK_WORDS 8
#define CONTEXT_FRAME 16
#define CONTEXT_THREAD 48

#define FRAME_PC 0
#define FRAME_ISEQ 16
#define FRAME_ENVIRONMENT 32 /* which points to the frame's flags */
#define FRAME_FINISHES_RUN 0x20
#define FRAME_OF_C 0x80
#define FRAME_TYPE(flags) ((flags) >> 16 & 0x7fff)
#define FRAME_TYPE_METHOD 0x1111
#define FRAME_TYPE_BLOCK 0x2222

#define RUBY_TYPE(flags) ((flags)&0x1f)
#define RUBY_STRING 5
#define RUBY_ARRAY 7
#define IS_ISEQ(flags) (((flags)&0xf01f) == 0x701a)
#define STRING_IS_ELSEWHERE 0x2000
#define ARRAY_IS_EMBEDDED 0x2000

#define ISEQ_BODY 16
#define BODY_WORDS 4
#define BODY_BYTECODE 8
#define BODY_PATH 64
#define BODY_LABEL 80

/* These count from the body's table of lines. */
#define LINES_COUNT 16
#define LINES_RANKS 24
#define LINE_ENTRY_SIZE 12

/* An execution context is known by its thread, which points back, and by its top frame. */
__noinline int ruby_try_context(__u64 context)
{
    struct chain *chain = current_chain();
    __u64 words[CONTEXT_THREAD / sizeof(__u64) + 1];

    if (!chain || context < SAMPLER_PAGE || context >> CPU_ADDRESS_BITS ||
        !read_user(words, sizeof(words), context))
        return false;

    const struct ruby_layout *layout = &chain->interpreter.layout.ruby;
    __u64 stack = words[CONTEXT_STACK / 8], size = words[CONTEXT_STACK_WORDS / 8] * sizeof(__u64);
    __u64 frame = words[CONTEXT_FRAME / 8], left = stack + size - frame;
    if (frame - stack >= size || size >> 32 || !layout->frame_size || left % layout->frame_size != 0 ||
        read_word(words[CONTEXT_THREAD / 8] + layout->thread_context) != context)
        return false;
    chain->frame = frame;
    chain->stack_start = stack;
    chain->stack_end = stack + size;
    chain->ruby.last_frame = stack + size - layout->frame_size;
    return true;
}

__noinline int ruby_search_block(__u64 block)
{
    struct chain *chain = current_chain();

    if (!chain || !read_object(chain, block, OBJECT_SIZE))
        return false;
    for (__u64 i = 0; i < OBJECT_SIZE / sizeof(__u64); i++)
        if (ruby_try_context(chain->object[i]))
            return true;
    return false;
}

/* The current context is in a thread-local variable that has no symbol. Ruby's is the first block, unless a
 * library such as jemalloc was loaded before it. */
static __always_inline enum progress ruby_begin(void)
{
    __u64 vector = cpu_thread_vector(bpf_get_current_task_btf());

    for (__u64 i = 1; i < THREAD_VECTOR_WORDS; i++)
        if (ruby_search_block(read_word(vector + i * sizeof(__u64))))
            return CHAIN_GOES_ON;
    return CHAIN_ENDED;
}

/* A path is a string, or an array of the path as given and the real one, which may be nil. */
__noinline int ruby_take_text(__u64 which, __u64 object)
{
    struct chain *chain = current_chain();
    __u64 string = object;

    if (!chain || !read_object(chain, string, STRING_READ_SIZE))
        return false;
    if (RUBY_TYPE(chain->object[0]) == RUBY_ARRAY) {
        __u64 items = chain->object[0] & ARRAY_IS_EMBEDDED ? object + 16 : chain->object[4];

        string = read_word(items + sizeof(__u64));
        if (string < SAMPLER_PAGE)
            string = read_word(items);
        if (!read_object(chain, string, STRING_READ_SIZE))
            return false;
    }

    __u64 flags = chain->object[0], length = chain->object[2], text = chain->object[3];
    if (!(flags & STRING_IS_ELSEWHERE)) {
        text = string + chain->interpreter.layout.ruby.short_text;
        if (text == string + 16)
            length = flags >> 14 & 31;
    }
    if (RUBY_TYPE(flags) != RUBY_STRING)
        return false;
    if (!take_text(which, text, length, 0)) {
        if (which != TEXT_NAME)
            return false;
        chain->texts[TEXT_NAME] = (struct text){.address = text, .hash = text}; /* the daemon may find it */
    }
    text_at(chain, which)->object = object;
    return true;
}

static __always_inline __u64 count_bits(__u64 word)
{
    word -= word >> 1 & 0x5555555555555555;
    word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333);
    return ((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}

/* How many entries of the table of lines begin at or before a position. The first 54 counts are written out,
 * nine to a word. Then each 512 positions have a block: a count, seven more of 9 bits, and a bit for each. */
__noinline __u64 ruby_rank(__u64 ranks, __u64 position)
{
    if (position < 54)
        return read_word(ranks + position / 9 * 8) >> position % 9 * 7 & 0x7f;

    __u64 block = ranks + 48 + (position - 54) / 512 * 80, bit = (position - 54) % 512, word = bit / 64;
    __u64 before = word > 0 ? read_word(block + 8) >> (word - 1) * 9 & 0x1ff : 0;
    return (__u32)read_word(block) + before + count_bits(read_word(block + 16 + word * 8) << (63 - bit % 64));
}

/* Of the body that was just read. pc is already past the instruction that is running. */
static __always_inline __u32 ruby_line(const struct chain *chain, __u64 pc)
{
    __u64 lines = chain->interpreter.layout.ruby.body_lines;
    __u64 position = (pc - FIELD(__u64, chain, BODY_BYTECODE)) / sizeof(__u64);
    __u64 count = FIELD(__u32, chain, lines + LINES_COUNT);

    if (position > FIELD(__u32, chain, BODY_WORDS))
        return POSITION_UNKNOWN;

    __u64 rank =
        count == 1 ? 1 : ruby_rank(FIELD(__u64, chain, lines + LINES_RANKS), position - (position > 0));
    __u32 line;
    return rank - 1 < count &&
                   read_user(&line, sizeof(line), FIELD(__u64, chain, lines) + (rank - 1) * LINE_ENTRY_SIZE)
               ? line
               : POSITION_UNKNOWN;
}

__noinline int ruby_add_call(__u64 iseq, __u64 pc)
{
    struct chain *chain = current_chain();

    if (!chain || !read_object(chain, iseq, ISEQ_BODY + sizeof(__u64)) || !IS_ISEQ(chain->object[0]) ||
        !read_object(chain, FIELD(__u64, chain, ISEQ_BODY),
                     chain->interpreter.layout.ruby.body_lines + LINES_RANKS + sizeof(__u64)))
        return false;

    __u64 label = FIELD(__u64, chain, BODY_LABEL), path = FIELD(__u64, chain, BODY_PATH);
    __u64 identity = mix(chain->salt, chain->object_address), line = ruby_line(chain, pc);
    chain->ruby.bytecode = FIELD(__u64, chain, BODY_BYTECODE);

    bool readable = (knows_text(chain, TEXT_NAME, label) || ruby_take_text(TEXT_NAME, label)) &&
                    (knows_text(chain, TEXT_FILE, path) || ruby_take_text(TEXT_FILE, path));
    identity = hash_texts(chain, identity);
    readable = readable && (was_sent(identity) || send_code(identity, 0, LINES_DIRECT, false));
    return add_step(STEP_CALL, readable ? identity : 0, line);
}

/* The last frame is a dummy. Methods written in C are left to their native frames. */
static __always_inline enum progress ruby_step(struct chain *chain)
{
    if (chain->frame >= chain->ruby.last_frame) {
        /* Each instruction is stored as the address of its code in the loop. */
        add_step(STEP_LOOP, read_word(chain->ruby.bytecode), 0);
        return CHAIN_ENDED;
    }

    __u64 pc = frame_word(chain, chain->frame + FRAME_PC),
          iseq = frame_word(chain, chain->frame + FRAME_ISEQ);
    __u64 flags = block_word(chain, 1, frame_word(chain, chain->frame + FRAME_ENVIRONMENT));
    chain->frame += chain->interpreter.layout.ruby.frame_size;

    /* A frame without a pc runs nothing, unless it is compiled code that has not had to note one yet. */
    __u64 type = FRAME_TYPE(flags);
    if (flags & FRAME_OF_C || (!pc && type != FRAME_TYPE_METHOD && type != FRAME_TYPE_BLOCK))
        return CHAIN_GOES_ON;
    if (!ruby_add_call(iseq, pc))
        return CHAIN_BROKEN;
    if (flags & FRAME_FINISHES_RUN)
        add_step(STEP_ENTRY, 0, 0);
    return CHAIN_GOES_ON;
}
