/* What the walks of all interpreters' chains of calls have in common: reading objects, and naming code.
 *
 * Code is freed, and its address reused, sooner than the daemon could read it. So a call is sent as the
 * identity of its code, which is a hash of what that code says now, and the first call with an identity is
 * preceded by a copy of its names.
 *
 * Functions that are not static are checked once by the verifier, whatever leads to them. Older kernels let
 * them take only numbers, so each looks up the chain for itself. Calls may be 8 deep, with 512 bytes of stack
 * in all, and the walks use that depth. */
#pragma once

#include "bpf/cpu.h"
#include "bpf/interpreter.h"
#include "bpf/ring.h"
#include "bpf/sections.h"

#define OBJECT_SIZE 256
#define STRING_READ_SIZE 128 /* a string's head, and as much of its text as is hashed */

/* A read costs about as much whatever its size, and frames mostly adjoin, so they are read in blocks. */
#define BLOCK_SIZE 1024
#define BLOCKS 2

/* Of a longer text, this much of each end is hashed; of a table of lines, its start. */
#define HASHED_WORDS 8
#define HASHED_SIZE (HASHED_WORDS * sizeof(__u64))

/* What one sample may send of new code, so that no program can fill the ring with it. */
#define NEW_CODE_BUDGET (256 * 1024)

/* What a step leaves to do. */
enum progress {
    CHAIN_BROKEN,
    CHAIN_GOES_ON,
    CHAIN_ENDED,
};

struct text {
    __u64 object; /* the string that it was found in */
    __u64 address, hash;
    __u32 size, width;
};

struct chain {
    struct sampler_head head;
    struct interpreter interpreter;
    __u64 salt;   /* makes identities differ between programs */
    __u64 digest; /* of the steps so far */
    __s64 budget;

    __u64 stack_start, stack_end; /* of the interpreter's own stack, if that may be within the native one */

    __u64 frame; /* the next to read */
    union {
        struct {
            __u64 cframe, outer_cframe, outer_frame;
            __u64 code_type;
        } python;
        struct {
            __u64 last_frame, bytecode;
        } ruby;
        struct {
            __u64 live_frame, live_opcode; /* what the registers hold, if the interpreter is running */
            __u64 generator, class, class_name;
            bool entry_due;
        } php;
    };

    struct text texts[TEXT_COUNT];
    __u64 block_addresses[BLOCKS];
    bool block_failed;
    __u64 object_address, object_size;
    __u64 object[OBJECT_SIZE / sizeof(__u64) + HASHED_WORDS]; /* the one last read */
    __u64 blocks[BLOCKS][BLOCK_SIZE / sizeof(__u64)];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct chain);
} chains SEC(".maps");

struct code_record {
    struct sampler_head head;
    struct sampler_section section;
    struct code_head code;
    __u8 texts[(TEXT_COUNT - 1) * CODE_TEXT_SIZE + CODE_LINES_SIZE];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct code_record);
} code_records SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, SENT_CODE_SLOTS);
    __type(key, __u32);
    __type(value, __u64);
} sent_codes SEC(".maps");

static __always_inline struct chain *current_chain(void)
{
    return bpf_map_lookup_elem(&chains, &(__u32){0});
}

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

/* The word that holds an address, through one of the blocks. A failure breaks the chain. */
static __always_inline __u64 block_word(struct chain *chain, const int block, __u64 address)
{
    __u64 start = address & -BLOCK_SIZE;

    if (start != chain->block_addresses[block] || !start) {
        chain->block_addresses[block] = start;
        chain->block_failed |= !read_user(chain->blocks[block], BLOCK_SIZE, start);
    }
    PIN(address);
    return chain->blocks[block][address % BLOCK_SIZE / sizeof(__u64)];
}

static __always_inline __u64 frame_word(struct chain *chain, __u64 address)
{
    return block_word(chain, 0, address);
}

/* Fails if size is more than most. */
static __always_inline bool read_at_most(void *destination, const __u64 most, __u64 size, __u64 address)
{
    PIN(size);
    if (size > most)
        return false;
    PIN(size);
    return read_user(destination, size, address);
}

/* An object may be shorter than size, and end where memory does. The rest then reads as zeroes. */
static __always_inline bool read_object(struct chain *chain, __u64 address, __u64 size)
{
    if (address < SAMPLER_PAGE)
        return false;
    chain->object_address = address;
    chain->object_size = size;
    if (read_at_most(chain->object, OBJECT_SIZE, size, address))
        return true;
    chain->object_size = SAMPLER_PAGE - address % SAMPLER_PAGE;
    return read_at_most(chain->object, OBJECT_SIZE, chain->object_size, address);
}

/* A field of that object, at a multiple of its size. */
#define FIELD(type, chain, offset) \
    (*(const type *)((const char *)(chain)->object + ((offset) & (OBJECT_SIZE - sizeof(type)))))

static __always_inline __u64 hash_words(__u64 hash, const __u64 *words, __u64 size)
{
#pragma unroll
    for (__u64 i = 0; i < HASHED_WORDS; i++) {
        __u64 left = size - i * sizeof(__u64);

        if (left < sizeof(__u64))
            return mix(hash, words[i] & ((1ULL << left * 8) - 1));
        hash = mix(hash, words[i]);
    }
    return hash;
}

static __always_inline struct text *text_at(struct chain *chain, __u64 which)
{
    PIN(which);
    return &chain->texts[which % TEXT_COUNT];
}

/* Notes where one of the code's texts is, and hashes it. Mostly it has been read along with its string. */
__noinline int take_text(__u64 which, __u64 address, __u64 size, __u64 width)
{
    struct chain *chain = current_chain();

    if (!chain)
        return false;

    struct text *text = text_at(chain, which);
    __u64 most = which == TEXT_LINES ? CODE_LINES_SIZE : CODE_TEXT_SIZE;
    __u64 hashed = size < HASHED_SIZE ? size : HASHED_SIZE, offset = address - chain->object_address;
    __u64 string = chain->object_address;
    *text = (struct text){.address = address, .size = size < most ? size : most, .width = width};

    if (offset >= OBJECT_SIZE || offset % sizeof(__u64) != 0 || offset + hashed > chain->object_size) {
        offset = 0;
        if (!read_at_most(chain->object, HASHED_SIZE, hashed, address))
            return false;
    }
    PIN(offset);
    text->hash = hash_words(size, &FIELD(__u64, chain, offset), hashed);
    if (size > HASHED_SIZE && which != TEXT_LINES) {
        if (!read_user(chain->object, HASHED_SIZE, address + size - HASHED_SIZE))
            return false;
        text->hash = hash_words(text->hash, chain->object, HASHED_SIZE);
    }
    text->object = string;
    return true;
}

/* Whether nothing need be read: there is no string, or the call before had the same. */
static __always_inline bool knows_text(struct chain *chain, const enum code_text which, __u64 string)
{
    if (!string)
        chain->texts[which] = (struct text){0};
    return chain->texts[which].object == string;
}

static __always_inline __u64 hash_texts(const struct chain *chain, __u64 hash)
{
    for (int which = 0; which < TEXT_COUNT; which++)
        hash = mix(hash, chain->texts[which].hash);
    return hash;
}

static __always_inline __u64 *sent_code(__u64 identity)
{
    return bpf_map_lookup_elem(&sent_codes, &(__u32){identity % SENT_CODE_SLOTS});
}

static __always_inline bool was_sent(__u64 identity)
{
    const __u64 *sent = sent_code(identity);

    return sent && *sent == identity;
}

/* Sends the texts that were last taken. BPF cannot bring a page in, so this may have to wait for a later
 * sample. */
__noinline int send_code(__u64 identity, __u64 first_line, __u64 line_format, __u64 has_object)
{
    struct code_record *record = bpf_map_lookup_elem(&code_records, &(__u32){0});
    struct chain *chain = current_chain();
    __u64 *sent = sent_code(identity), used = 0;

    if (!record || !chain || !sent || chain->budget <= 0 || ring_room() < settings.ring_size / 4)
        return false;
#pragma unroll
    for (int which = 0; which < TEXT_COUNT; which++) {
        const struct text *text = &chain->texts[which];
        __u64 size = text->size;

        PIN(size);
        if (size > (which == TEXT_LINES ? CODE_LINES_SIZE : CODE_TEXT_SIZE) ||
            !read_user(record->texts + used, size, text->address))
            return false;
        record->code.sizes[which] = size;
        record->code.widths[which] = text->width;
        used += size;
    }
    record->head = chain->head;
    record->head.type = SAMPLER_SECTIONS;
    record->section = (struct sampler_section){SECTION_CODE, sizeof(record->code) + used};
    record->code.identity = identity;
    record->code.name_address = chain->texts[TEXT_NAME].size ? 0 : chain->texts[TEXT_NAME].address;
    record->code.first_line = first_line;
    record->code.line_format = line_format;
    record->code.has_object = has_object;
    chain->budget -= (__s64)used;
    if (bpf_ringbuf_output(&ring, record, __builtin_offsetof(struct code_record, texts) + used,
                           wake_flags()) < 0)
        return false;
    *sent = identity; /* only now, so that no sample that relies on it can come first */
    return true;
}

__noinline int add_step(__u64 type, __u64 value, __u64 position)
{
    struct sections *sections = current_sections();
    struct chain *chain = current_chain();
    struct step *step = sections ? sections_extend(sections, sizeof(*step)) : NULL;

    if (!step || !chain)
        return false;
    *step = (struct step){value, position, type};
    chain->digest = mix(chain->digest, value + position);
    return true;
}
