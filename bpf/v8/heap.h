/* Reads V8's objects, while the one thread that could change or free them is stopped for its sample. */
#pragma once

#include "bpf/interpreters/chain.h"

#define V8_WORD sizeof(__u64)
#define V8_UNREADABLE (-1)
#define V8_POINTER_MASK 0xffff800000000007

/* These are the same in every version. */
#define V8_MAP_TYPE 12
#define V8_ARRAY_LENGTH 8
#define V8_ARRAY_DATA 16
#define V8_FIRST_FIELD 8
#define V8_SCRIPT_ID 64
#define V8_DEBUG_INFO_SCRIPT 24
#define V8_FIRST_OTHER_TYPE 128 /* strings come before */
#define V8_FUNCTION_TYPES 17    /* classes and the constructors of arrays have types of their own */
#define V8_HEAP_CHUNK (256 * 1024)
#define V8_CODE_ALIGNMENT 16
#define V8_LARGEST_CODE_HEAD 128

#define V8_KNOWN_MAPS 32
#define V8_KNOWN_CODE 16384
#define V8_CODE_TRIES 72
#define V8_SEARCHED_PAGES 128 /* in one sample; what was found is remembered for the next */
#define V8_READ_COST 64       /* while sending, a read uses up as much of the budget as so many bytes */
#define V8_MAX_NEW_CODE 256
#define V8_STRING_DEPTH 16
#define V8_STACK_WORDS 64

struct v8_function {
    __u64 shared, data, name; /* its SharedFunctionInfo, and two fields of that */
    __u64 script, script_identity;
    __u64 identity; /* 0 if it has no script */
    __u32 literal;  /* its number in the script; 0 for the script's own code */
};

struct v8_code {
    __u64 identity;
    __u64 object, data, table; /* a Code object, and two fields of that */
    __u64 bytecode;
    __u64 start;
    __u32 size, metadata_size; /* that follows the instructions */
    __u16 type;                /* V8_FUNCTION if no more than that is known */
    bool is_maglev;
    __u64 shared; /* its function; optimised code may have it in a wrapper */
    __u64 literals, inlining_places;
};

/* What is kept while one sample is taken. */
struct v8_walk {
    __u64 fp, pc;       /* of the next frame to read; pc is 0 if it is not known */
    __u64 floor;        /* nothing below this on the stack is left to read */
    __u64 links;        /* how many frame pointers have led here since the last search */
    __u64 depth;        /* 0 at the leaf's frame, 1 after only a frame of V8's own, and else more */
    __u64 entry_within; /* so many frames may still lead to the one that entered the last call */
    __u64 searches, searched_pages, calls, most_calls;
    __u64 new_count;
    __u64 ip, callee, live_bytecode, live_offset; /* from the registers */
    __s64 source_budget;
    __u64 unsettled; /* how many functions of the code have more to send */
    __u64 reference; /* by which the code refers to the function that was last read */
    bool wants_code, is_sending;

    __u64 heap_chunk, other_chunk; /* the last that were looked at */
    __u64 maps[V8_KNOWN_MAPS];
    __u16 map_types[V8_KNOWN_MAPS];

    struct v8_function function; /* these three are what was last read */
    struct v8_code code;
    struct {
        __u64 address, size, width; /* address is 0 if it is made of the two below */
        __u64 first, second;
        bool is_external;
    } text;

    __u64 strings[V8_STRING_DEPTH], string_count, text_sent;
    __u64 stack[V8_STACK_WORDS];
    __u64 page[SAMPLER_PAGE / V8_WORD];
    struct v8_code new_code[V8_MAX_NEW_CODE]; /* what is to be settled after the walk */
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct v8_walk);
} v8_walks SEC(".maps");

/* Where the code around an address began when it was last seen. It is only a hint, and is checked. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, V8_KNOWN_CODE);
    __type(key, __u32);
    __type(value, __u64);
} v8_code_starts SEC(".maps");

/* Declares chain, walk and layout. */
#define V8_STATE(failure)                                               \
    struct chain *chain = current_chain();                              \
    struct v8_walk *walk = bpf_map_lookup_elem(&v8_walks, &(__u32){0}); \
    if (!chain || !walk)                                                \
        return failure;                                                 \
    __attribute__((unused)) const struct v8_layout *layout = &chain->interpreter.layout.v8

#define V8_FIELD(offset) FIELD(__u64, chain, offset)

/* A pointer to an object is its address plus 1. A small integer is in the upper half of its word. */
static __always_inline bool v8_is_pointer(__u64 word)
{
    return (word & V8_POINTER_MASK) == 1;
}

static __always_inline __u32 v8_integer(__u64 word)
{
    return word >> 32;
}

/* Reads the start of an object, and returns its type. The collector's threads may just have copied it, and
 * put the copy's address in place of its map. The rest is as it was, until the stack points to the copy.
 * But a frame that is long gone may lead to such remains at any time, so nothing is sent from them. */
__noinline int v8_read(__u64 pointer, __u64 size)
{
    V8_STATE(V8_UNREADABLE);

    if (!v8_is_pointer(pointer) || !read_object(chain, pointer - 1, size))
        return V8_UNREADABLE;

    __u64 map = chain->object[0];
    chain->budget -= (__s64)walk->is_sending * V8_READ_COST;
    if (!v8_is_pointer(map) && !walk->is_sending)
        map = read_word(map);
    if (!v8_is_pointer(map))
        return V8_UNREADABLE;

    __u64 slot = mix(0, map) % V8_KNOWN_MAPS;
    if (walk->maps[slot] != map) {
        read_user(&walk->map_types[slot], sizeof(__u16), map - 1 + V8_MAP_TYPE);
        walk->maps[slot] = map;
    }
    return walk->map_types[slot];
}

/* Fills walk->function from a SharedFunctionInfo. Objects move, but the numbers of a script and of a function
 * in it are never used again by one heap. An add-on may run several heaps on one thread, so the length of the
 * script counts too. */
__noinline int v8_read_shared(__u64 shared)
{
    V8_STATE(false);
    struct v8_function *function = &walk->function;

    function->shared = function->data = function->identity = 0;
    if (v8_read(shared, layout->shared_literal + sizeof(__u32)) != layout->types.shared)
        return false;

    __u64 script = V8_FIELD(layout->shared_script);
    function->shared = shared;
    function->data = V8_FIELD(V8_FIRST_FIELD);
    function->name = V8_FIELD(layout->shared_name);
    function->literal = FIELD(__u32, chain, layout->shared_literal);
    if (script != function->script || !script) {
        int type = v8_read(script, V8_SCRIPT_ID + V8_WORD);

        if (type == layout->types.debug_info) {
            script = V8_FIELD(V8_DEBUG_INFO_SCRIPT);
            type = v8_read(script, V8_SCRIPT_ID + V8_WORD);
        }
        if (type != layout->types.script)
            return type != V8_UNREADABLE;

        __u32 length = read_word(V8_FIELD(V8_FIRST_FIELD) - 1 + V8_WORD) >> 32;
        function->script = script;
        function->script_identity = mix(mix(mix(chain->salt, V8_SCRIPT), V8_FIELD(V8_SCRIPT_ID)), length);
    }
    function->identity = mix(function->script_identity, function->literal);
    return true;
}

static __always_inline __u64 v8_bytecode_identity(const struct v8_function *function, __u64 length)
{
    return mix(mix(function->identity, V8_BYTECODE), length);
}

/* As v8_read_shared(), from a JSFunction. */
static __always_inline bool v8_read_function(struct chain *chain, __u64 function)
{
    const struct v8_layout *layout = &chain->interpreter.layout.v8;
    int type = v8_read(function, layout->function_shared + V8_WORD);

    return (__u32)(type - layout->types.function) < V8_FUNCTION_TYPES &&
           v8_read_shared(V8_FIELD(layout->function_shared));
}

/* The heap comes in aligned chunks that begin with two sizes or addresses, unlike other machine code. */
__noinline int v8_is_in_heap(__u64 address)
{
    V8_STATE(false);
    __u64 chunk = address & -V8_HEAP_CHUNK, head[2];

    if (chunk == walk->other_chunk || chunk == walk->heap_chunk)
        return chunk != walk->other_chunk && chunk;
    if (read_user(head, sizeof(head), chunk) && head[0] && head[1] && (head[0] | head[1]) >> 47 == 0) {
        walk->heap_chunk = chunk;
        return true;
    }
    walk->other_chunk = chunk;
    return false;
}

/* Fills walk->code, if the object at an address holds the instruction at pc. */
__noinline int v8_read_code(__u64 address, __u64 pc)
{
    V8_STATE(false);
    struct v8_code *code = &walk->code;
    bool is_apart = layout->types.code != layout->types.instructions;

    code->object = address + 1;
    if (is_apart) {
        if (v8_read(code->object, 2 * V8_WORD) != layout->types.instructions)
            return false;
        code->object = V8_FIELD(V8_FIRST_FIELD);
    }
    if (v8_read(code->object, 8 * V8_WORD) != layout->types.code)
        return false;

    __u32 kind = FIELD(__u32, chain, layout->code_flags) & 15;
    code->type = kind == layout->baseline_kind  ? V8_BASELINE
                 : kind > layout->baseline_kind ? V8_OPTIMISED
                                                : V8_FUNCTION;
    code->is_maglev = kind == layout->baseline_kind + 1U;
    code->start = is_apart ? V8_FIELD(layout->code_start) : address + layout->code_start;
    code->size = FIELD(__u32, chain, layout->code_size);
    code->metadata_size = FIELD(__u32, chain, layout->code_size + sizeof(__u32));
    code->data = V8_FIELD(layout->code_data);
    code->table = V8_FIELD(layout->code_data + V8_WORD);
    return pc - code->start < code->size && code->start - address <= V8_LARGEST_CODE_HEAD;
}

/* Looks back from an address through the page before it, and returns the offset of what may be an object:
 * two pointers, which instructions seldom look like. If there is none, that is 0. */
__noinline int v8_search_page(__u64 end)
{
    V8_STATE(0);
    __u64 page = (end - 1) & -SAMPLER_PAGE;

    if (read_user(walk->page, SAMPLER_PAGE, page))
        for (int offset = SAMPLER_PAGE - V8_CODE_ALIGNMENT; offset > 0; offset -= V8_CODE_ALIGNMENT) {
            const __u64 *words = &walk->page[offset / V8_WORD];

            if (((words[0] ^ 1) | (words[1] ^ 1) | (end - 1 - page - offset) >> 47 << 47) & V8_POINTER_MASK)
                continue;
            return offset;
        }
    return 0;
}

/* Each compilation has a number, which tells optimised code from what had its address before. */
static __always_inline bool v8_read_optimised(struct chain *chain, struct v8_code *code)
{
    const struct v8_layout *layout = &chain->interpreter.layout.v8;
    __u64 function = V8_ARRAY_DATA + layout->data_function * V8_WORD;

    if (v8_read(code->data, function + 2 * V8_WORD) == V8_UNREADABLE ||
        v8_integer(V8_FIELD(V8_ARRAY_LENGTH)) <= layout->data_function)
        return false;
    code->identity = mix(mix(mix(chain->salt, V8_FIELD(function - V8_WORD)), code->start), code->size);
    code->literals = V8_FIELD(V8_ARRAY_DATA + layout->data_literals * V8_WORD);
    code->shared = V8_FIELD(function);
    code->inlining_places = V8_FIELD(function + V8_WORD);
    return true;
}

/* Fills walk->code, if pc is in a function's machine code. A function does not point to all the code that
 * may be running for it, so this goes by the address. */
__noinline int v8_find_code(__u64 pc)
{
    V8_STATE(false);
    __u64 *hint = bpf_map_lookup_elem(&v8_code_starts, &(__u32){mix(chain->salt, pc >> 6) % V8_KNOWN_CODE});

    if (!hint || !v8_is_in_heap(pc))
        return false;

    bool found = *hint <= pc && *hint >= (pc & -V8_HEAP_CHUNK) && v8_read_code(*hint, pc);
    for (__u64 tries = 0, end = pc; !found && tries < V8_CODE_TRIES && end % V8_HEAP_CHUNK != 0; tries++) {
        if (walk->searched_pages++ >= V8_SEARCHED_PAGES)
            return false;
        end = ((end - 1) & -SAMPLER_PAGE) + v8_search_page(end);
        found = v8_read_code(end, pc);
        *hint = end;
    }
    return found && (walk->code.type == V8_BASELINE ||
                     (walk->code.type == V8_OPTIMISED && v8_read_optimised(chain, &walk->code)));
}

/* The SharedFunctionInfo of optimised code, which later versions keep in a wrapper. */
static __always_inline __u64 v8_shared_of_code(struct chain *chain, const struct v8_code *code)
{
    return v8_read(code->shared, 2 * V8_WORD) == chain->interpreter.layout.v8.types.shared
               ? code->shared
               : V8_FIELD(V8_FIRST_FIELD);
}

/* Fills walk->text from a string, which may only point to its characters, or to two other strings. */
__noinline int v8_read_string(__u64 string)
{
    enum {
        FORM = 7,
        SEQUENTIAL = 0,
        JOINED = 1,
        EXTERNAL = 2,
        SLICED = 3,
        ONE_BYTE = 8,
        UNCACHED = 16,
        LENGTH = 12,
        DATA = 16
    };
    V8_STATE(false);
    __u64 skipped = 0, length = 0;

    for (int depth = 0; depth < 4; depth++) {
        int type = v8_read(string, 4 * V8_WORD);
        __u64 first = V8_FIELD(DATA), second = V8_FIELD(DATA + V8_WORD), form = type & FORM;

        if (type < 0 || type >= V8_FIRST_OTHER_TYPE || (form == EXTERNAL && type & UNCACHED))
            return false;
        length = depth == 0 ? FIELD(__u32, chain, LENGTH) : length;
        if (form == SEQUENTIAL || form == EXTERNAL) {
            walk->text.width = type & ONE_BYTE ? 1 : 2;
            walk->text.address = (form == EXTERNAL ? second : string - 1 + DATA) + skipped * walk->text.width;
            walk->text.size = length * walk->text.width;
            walk->text.is_external = form == EXTERNAL;
            return true;
        }
        if (form == JOINED && read_word(second - 1 + V8_WORD) >> 32 != 0) {
            walk->text.address = 0;
            walk->text.first = first;
            walk->text.second = second;
            return skipped == 0;
        }
        skipped += form == SLICED ? v8_integer(second) : 0;
        string = first;
    }
    return false;
}
