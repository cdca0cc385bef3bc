/* Copies scripts, functions and code to the daemon when a sample first meets them. A moment later the
 * collector may have moved or freed them. Nothing is decoded here that the daemon can decode.
 *
 * To settle an object is to send it and all that it refers to. What does not fit into one sample, such as a
 * long source, goes on in the next that meets it. */
#pragma once

#include "bpf/v8/heap.h"

#define V8_SOURCE_BUDGET (16 * V8_PART_SIZE)
#define V8_MAX_UNREAD_SOURCE (4 << 20)
#define V8_SOURCES_UNDER_WAY 256
#define V8_NAME_PIECES 48

struct v8_record {
    struct sampler_head head;
    struct sampler_section section;
    struct v8_part part;
    __u8 bytes[V8_PART_SIZE];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct v8_record);
} v8_records SEC(".maps");

struct v8_progress {
    __u64 script, sent;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, V8_SOURCES_UNDER_WAY);
    __type(key, __u32);
    __type(value, struct v8_progress);
} v8_sources SEC(".maps");

static __always_inline void v8_note(__u64 identity)
{
    __u64 *sent = sent_code(identity);

    if (sent)
        *sent = identity;
}

/* If size is not 0, reference is the address of the bytes, and their width is that of walk->text. */
__noinline int v8_send(__u64 identity, __u64 type, __u64 number, __u64 reference, __u64 size)
{
    V8_STATE(false);
    struct v8_record *record = bpf_map_lookup_elem(&v8_records, &(__u32){0});

    if (!record || ring_room() < settings.ring_size / 4)
        return false;

    __u64 address = size ? reference : 0, checked = size;
    PIN(checked);
    if (checked > V8_PART_SIZE || !read_user(record->bytes, checked, address))
        return false;
    record->head = chain->head;
    record->head.type = SAMPLER_SECTIONS;
    record->section = (struct sampler_section){SECTION_V8_PART, sizeof(record->part) + size};
    record->part = (struct v8_part){identity, size ? 0 : reference, number, type, walk->text.width};
    if (type == V8_SOURCE || type == V8_UNREAD_SOURCE)
        walk->source_budget -= (__s64)(type == V8_SOURCE ? size : number);
    else
        chain->budget -= (__s64)(size + sizeof(record->head));
    return bpf_ringbuf_output(&ring, record, __builtin_offsetof(struct v8_record, bytes) + checked,
                              wake_flags()) == 0;
}

static __always_inline __u64 v8_at_most(__u64 size, __u64 most)
{
    return size < most ? size : most;
}

static __always_inline bool v8_complete(__u64 identity, enum v8_part_type type, __u64 number, __u64 reference)
{
    if (!v8_send(identity, type, number, reference, 0))
        return false;
    v8_note(identity);
    return true;
}

/* What is too long counts as empty. */
__noinline int v8_send_table(__u64 identity, __u64 part, __u64 address, __u64 size)
{
    if (size > V8_MAX_TABLE)
        return true;
    for (__u64 sent = 0; sent < V8_MAX_TABLE && sent < size; sent += V8_PART_SIZE)
        if (!v8_send(identity, part, sent, address + sent, v8_at_most(size - sent, V8_PART_SIZE)))
            return false;
    return true;
}

/* Sends the contents of an array of bytes or of bytecodes. What is neither counts as empty. */
__noinline int v8_send_array(__u64 identity, __u64 part, __u64 array)
{
    V8_STATE(false);
    int type = v8_read(array, V8_ARRAY_DATA);
    __u64 size = v8_integer(V8_FIELD(V8_ARRAY_LENGTH));
    __u64 data = array - 1 + (part == V8_BYTECODES ? layout->bytecodes : V8_ARRAY_DATA);
    int expected = part == V8_BYTECODES         ? layout->types.bytecode
                   : part == V8_INLINING_PLACES ? layout->types.places
                                                : layout->types.positions;

    if (type != expected)
        return type != V8_UNREADABLE || !v8_is_pointer(array);
    return v8_send_table(identity, part, data, size);
}

/* Sends a string piece by piece, or as much as a name may have. */
__noinline int v8_send_name(__u64 identity, __u64 string)
{
    V8_STATE(false);

    walk->strings[0] = string;
    walk->string_count = 1;
    walk->text_sent = 0;
    for (int piece = 0; piece < V8_NAME_PIECES && walk->string_count > 0; piece++) {
        if (!v8_read_string(walk->strings[--walk->string_count % V8_STRING_DEPTH]))
            return false;
        if (!walk->text.address) {
            if (walk->string_count + 2 > V8_STRING_DEPTH)
                return false;
            walk->strings[walk->string_count++ % V8_STRING_DEPTH] = walk->text.second;
            walk->strings[walk->string_count++ % V8_STRING_DEPTH] = walk->text.first;
            continue;
        }

        __u64 size = v8_at_most(walk->text.size, CODE_TEXT_SIZE - walk->text_sent) & -walk->text.width;
        if (size > 0 && !v8_send(identity, V8_NAME, walk->text_sent, walk->text.address, size))
            return false;
        walk->text_sent += size;
    }
    return walk->string_count == 0;
}

/* Lines are counted in the source, since V8 keeps no table of them. Returns whether all of it has gone. */
__noinline int v8_send_source(__u64 identity, __u64 source)
{
    V8_STATE(false);
    struct v8_progress *progress =
        bpf_map_lookup_elem(&v8_sources, &(__u32){identity % V8_SOURCES_UNDER_WAY});

    if (!progress || walk->source_budget <= 0)
        return false;

    /* The collector may be moving it, and then a later sample does better. */
    if (!v8_read_string(source) || !walk->text.address)
        return progress->script != identity && v8_read(source, V8_ARRAY_DATA) >= V8_FIRST_OTHER_TYPE;

    /* Node's own scripts are constants of its binary, which it has no need to touch. */
    __u64 size = v8_at_most(walk->text.size, V8_MAX_SOURCE);
    walk->text_sent = progress->script == identity ? progress->sent : 0;
    for (int part = 0; part < V8_SOURCE_BUDGET / V8_PART_SIZE && walk->text_sent < size; part++) {
        __u64 sent = walk->text_sent, address = walk->text.address;

        if (v8_send(identity, V8_SOURCE, sent, address + sent, v8_at_most(size - sent, V8_PART_SIZE)))
            walk->text_sent += V8_PART_SIZE;
        else if (walk->text.is_external && ring_room() > settings.ring_size / 2)
            return v8_send(identity, V8_UNREAD_SOURCE, v8_at_most(size, V8_MAX_UNREAD_SOURCE), address, 0);
        else
            break;
    }
    if (walk->text_sent < size) {
        *progress = (struct v8_progress){identity, walk->text_sent};
        return false;
    }
    if (progress->script == identity)
        progress->script = 0;
    return true;
}

/* For a field that may hold something else in place of a name. */
static __always_inline bool v8_send_any_name(__u64 identity, __u64 word)
{
    return !v8_is_pointer(word) || v8_read(word, 2 * V8_WORD) >= V8_FIRST_OTHER_TYPE ||
           v8_send_name(identity, word);
}

/* That of walk->function. */
static __always_inline bool v8_settle_script(struct chain *chain, const struct v8_function *function)
{
    enum {
        SOURCE = 8,
        NAME = 16,
        LINE_OFFSET = 24
    };
    __u64 identity = function->script_identity;

    if (was_sent(V8_SETTLED(identity)))
        return true;
    if (v8_read(function->script, LINE_OFFSET + V8_WORD) == V8_UNREADABLE)
        return false;

    __u64 source = V8_FIELD(SOURCE), name = V8_FIELD(NAME), line_offset = v8_integer(V8_FIELD(LINE_OFFSET));
    if (!was_sent(identity) &&
        !(v8_send_any_name(identity, name) && v8_complete(identity, V8_SCRIPT, line_offset, 0)))
        return false;
    if (!v8_send_source(identity, source))
        return false;
    v8_note(V8_SETTLED(identity));
    return true;
}

/* A compiled function's name is in its ScopeInfo, after the names and the details of its variables. The name
 * that V8 inferred from where the function stands is two words on. */
static __always_inline bool v8_send_function_name(struct chain *chain, const struct v8_function *function)
{
    enum {
        VARIABLE_COUNT = 24,
        MOST_LISTED_NAMES = 74 /* more are kept in a table, which takes one word */
    };
    const struct v8_layout *layout = &chain->interpreter.layout.v8;
    __u64 name = function->name;

    if (function->literal == 0)
        return true;
    if (v8_read(name, VARIABLE_COUNT + V8_WORD) == layout->types.scope_info) {
        __u64 count = v8_integer(V8_FIELD(VARIABLE_COUNT));
        __u64 skipped = (count + (count > MOST_LISTED_NAMES ? 1 : count)) * V8_WORD;

        if (!read_object(chain, name - 1 + layout->scope_names + skipped, 3 * V8_WORD) ||
            (__u32)chain->object[1] != 0)
            return false;

        __u64 inferred = chain->object[2];
        name = chain->object[0];
        if (v8_is_pointer(name) && v8_read(name, 2 * V8_WORD) == V8_UNREADABLE)
            return false;
        if (!v8_is_pointer(name) || v8_integer(V8_FIELD(V8_WORD)) == 0)
            name = inferred;
    }
    return v8_send_any_name(function->identity, name);
}

/* Settles walk->function. */
__noinline int v8_settle_function(void)
{
    V8_STATE(false);
    const struct v8_function *function = &walk->function;

    if (!function->identity || was_sent(V8_SETTLED(function->identity)))
        return true;
    if (chain->budget <= 0)
        return false;

    bool is_sent = was_sent(function->identity) ||
                   (v8_send_function_name(chain, function) &&
                    v8_complete(function->identity, V8_FUNCTION, 0, function->script_identity));
    if (!v8_settle_script(chain, function) || !is_sent)
        return false;
    v8_note(V8_SETTLED(function->identity));
    return true;
}

static __always_inline bool v8_send_bytecode_positions(const struct v8_layout *layout, __u64 identity,
                                                       __u64 bytecode)
{
    __u64 table = read_word(bytecode - 1 + layout->bytecode_positions);

    return v8_send_array(identity, V8_POSITIONS, table);
}

/* Sets walk->reference. Maglev's code gives the places of its calls as offsets in bytecode, so for it this
 * sends the bytecode's positions. */
__noinline int v8_refer_to_function(void)
{
    V8_STATE(false);
    const struct v8_function *function = &walk->function;
    __u64 object = function->data;

    walk->reference = function->identity;
    if (!walk->code.is_maglev || !function->identity)
        return true;

    /* Baseline code, and a record for perf's sake, may come between. */
    for (int depth = 0; depth < 3 && v8_is_pointer(object); depth++) {
        int type = v8_read(object, 4 * V8_WORD);

        if (type == layout->types.bytecode) {
            walk->reference = v8_bytecode_identity(function, v8_integer(V8_FIELD(V8_ARRAY_LENGTH)));
            return was_sent(walk->reference) ||
                   (v8_send_bytecode_positions(layout, walk->reference, object) &&
                    v8_complete(walk->reference, V8_BYTECODE, 0, function->identity));
        }
        if (type == V8_UNREADABLE)
            return false;
        object = V8_FIELD(type == layout->types.code ? layout->code_data : V8_FIRST_FIELD);
    }
    return true;
}

/* Reads the function that was inlined at one of walk->code's places. */
__noinline int v8_read_inlined(__u64 place)
{
    enum {
        PLACE_LITERAL = 8,
        WEAK = 2
    };
    V8_STATE(false);
    const struct v8_code *code = &walk->code;
    __u32 literal =
        read_word(code->inlining_places - 1 + V8_ARRAY_DATA + place * V8_PLACE_SIZE + PLACE_LITERAL);

    return v8_read_shared(literal == ~0U
                              ? v8_shared_of_code(chain, code)
                              : read_word(code->literals - 1 + V8_ARRAY_DATA + literal * V8_WORD) & ~WEAK);
}

/* The exits are the end of the deoptimisation data. Of TurboFan's, only the first word is needed. */
static __always_inline bool v8_send_optimised(struct chain *chain, const struct v8_code *code)
{
    __u64 identity = code->identity, first = chain->interpreter.layout.v8.data_function + 2;

    if (v8_read(code->data, V8_ARRAY_DATA + V8_WORD) == V8_UNREADABLE)
        return false;

    __u64 translations = V8_FIELD(V8_ARRAY_DATA);
    __u64 words = code->is_maglev ? v8_integer(V8_FIELD(V8_ARRAY_LENGTH)) - first : 1;
    return v8_send_table(identity, V8_EXITS, code->data - 1 + V8_ARRAY_DATA + first * V8_WORD,
                         words * V8_WORD) &&
           (!code->is_maglev || v8_send_array(identity, V8_TRANSLATIONS, translations)) &&
           v8_send_table(identity, V8_SAFEPOINTS, code->start + code->size, code->metadata_size) &&
           v8_send_array(identity, V8_POSITIONS, code->table) &&
           v8_send_array(identity, V8_INLINING_PLACES, code->inlining_places);
}

/* Sends walk->code itself, as code of a function. */
__noinline int v8_send_code(__u64 function)
{
    V8_STATE(false);
    const struct v8_code *code = &walk->code;
    __u64 identity = code->identity;
    bool has_parts = code->type == V8_OPTIMISED
                         ? v8_send_optimised(chain, code)
                         : v8_send_bytecode_positions(layout, identity, code->bytecode);

    if (has_parts && code->type == V8_BASELINE)
        has_parts = v8_send_array(identity, V8_BYTECODES, code->bytecode) &&
                    v8_send_array(identity, V8_BASELINE_SIZES, code->table);
    return has_parts && v8_complete(identity, code->type, code->is_maglev, function);
}

/* Settles walk->code. */
__noinline int v8_settle_code(void)
{
    V8_STATE(0);
    const struct v8_code *code = &walk->code;
    __u64 places = 0;

    if (was_sent(V8_SETTLED(code->identity)) || chain->budget <= 0 ||
        !v8_read_shared(v8_shared_of_code(chain, code)) || !v8_refer_to_function())
        return 0;
    if (code->type == V8_OPTIMISED && v8_read(code->inlining_places, V8_ARRAY_DATA) == layout->types.places)
        places = v8_integer(V8_FIELD(V8_ARRAY_LENGTH)) / V8_PLACE_SIZE;

    __u64 function = walk->reference;
    walk->unsettled = 1 - v8_settle_function();
    if (code->type == V8_FUNCTION || places > V8_MAX_INLINED)
        return 0;
    for (__u64 place = 0; place < V8_MAX_INLINED && place < places; place++) {
        if (chain->budget <= 0 || !v8_read_inlined(place) || !v8_refer_to_function() ||
            !(was_sent(code->identity) ||
              v8_send(code->identity, V8_INLINED_FUNCTION, place, walk->reference, 0)))
            return 0;
        walk->unsettled += 1 - v8_settle_function();
    }
    if ((was_sent(code->identity) || v8_send_code(function)) && !walk->unsettled)
        v8_note(V8_SETTLED(code->identity));
    return 0;
}

__noinline int v8_settle_new_code(void)
{
    V8_STATE(0);

    walk->is_sending = true;
    walk->function.script = 0;
    for (__u64 i = 0; i < V8_MAX_NEW_CODE && i < walk->new_count; i++) {
        bpf_probe_read_kernel(&walk->code, sizeof(walk->code), &walk->new_code[i]);
        v8_settle_code();
    }
    return 0;
}
