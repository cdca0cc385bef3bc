/* From a place in code to frames with a function, a script and a line. */
#include "base/hash.h"
#include "runtime/v8/v8.h"

#define MAX_INLINING_DEPTH 64 /* V8 stops at 50 */
#define MAX_SEARCHED_SITES 512

/* The frames of equal functions and lines are equal, in whichever process and whichever kind of code. */
static void add_frame(struct v8 *v8, uint64_t hash, struct code_label label)
{
    if (v8->frames.count >= TRACE_MAX_DEPTH)
        return;

    struct code_label *kept = &v8->labels[v8->frames.count];
    *kept = label;
    kept->kind = CODE_JS;
    vector_push(&v8->frames, (struct frame){v8->programs.binaries[CODE_JS], hash >> 1, .label = kept});
}

void v8_add_unnamed(struct v8 *v8, enum problem problem)
{
    add_frame(v8, 0, (struct code_label){.hash = problem + 1, .problem = problem});
}

static const char *name_of(const struct v8_object *object)
{
    return object->parts[V8_NAME].size > 0 ? (const char *)object->parts[V8_NAME].data : NULL;
}

/* Node's own scripts are in its binary. */
static void read_source_from_file(const struct interpreted_program *program, struct v8_object *script)
{
    const struct v8_part end = script->unread_source;

    if (!end.reference || !program->binary->image)
        return;

    struct reader constants = image_bytes_at(program->binary->image, end.reference - program->bias);
    struct reader source = reader_slice(&constants, end.number);
    reader_bytes(&source, (uint64_t)script->lines.length * end.width);
    line_index_add(&script->lines, source, end.width);
    script->unread_source.reference = 0;
    v8_objects_weigh(&v8_of(program)->objects, script);
}

/* Returns false if something is missing that the BPF programs could send again. */
static bool add_function(const struct interpreted_program *program, uint64_t identity, uint32_t character)
{
    struct v8 *v8 = v8_of(program);
    struct v8_object *function = v8_objects_find(&v8->objects, program->pid, identity);
    struct v8_object *script = function ? v8_objects_find(&v8->objects, program->pid, function->owner) : NULL;

    if (!script) {
        v8_objects_unsettle(&v8->objects, identity);
        v8_add_unnamed(v8, PROBLEM_RUNTIME_NAME_UNREAD);
        return false;
    }
    read_source_from_file(program, script);

    int64_t line = character ? line_index_find(&script->lines, character - 1) : 0;
    line = line ? MAX(line + script->line_offset, 0) : 0;
    add_frame(v8, hash_u64(function->name_hash) ^ script->name_hash,
              (struct code_label){name_of(function) ?: "<anonymous>", (uint32_t)line + 1, (uint32_t)line,
                                  .file = name_of(script)});
    return true;
}

static struct reader part_of(const struct v8_object *code, enum v8_part_type type)
{
    return reader_of(code->parts[type].data, code->parts[type].size);
}

static void decode(const struct interpreted_program *program, struct v8_object *code)
{
    const struct v8_layout *layout = &program->file.layout->v8;

    position_table_decode(&code->positions, part_of(code, V8_POSITIONS), layout->offset_shift);
    if (code->type == V8_BASELINE)
        position_table_to_baseline(&code->positions, part_of(code, V8_BYTECODES),
                                   part_of(code, V8_BASELINE_SIZES), v8_bytecode_sizes(program));
    call_sites_decode(&code->sites,
                      (struct call_site_tables){part_of(code, V8_SAFEPOINTS), part_of(code, V8_EXITS),
                                                part_of(code, V8_TRANSLATIONS), code->is_maglev},
                      layout);
    code->first_exit = call_sites_first_exit(part_of(code, V8_EXITS));
    for (size_t i = 0; i < ARRAY_SIZE(code->parts); i++)
        if (i != V8_NAME && i != V8_INLINING_PLACES)
            buffer_free(&code->parts[i]);
    code->is_decoded = true;
    v8_objects_weigh(&v8_of(program)->objects, code);
}

static struct source_position position_at(const struct interpreted_program *program, struct v8_object *code,
                                          uint32_t offset)
{
    if (!code->is_decoded)
        decode(program, code);
    return offset < code->first_exit ? position_table_find(&code->positions, offset)
                                     : (struct source_position){0};
}

/* Takes a function or its bytecode. Returns as add_function() does. */
static bool add_function_at(const struct interpreted_program *program, uint64_t identity, uint32_t offset,
                            uint32_t character)
{
    struct v8_object *object = v8_objects_find(&v8_of(program)->objects, program->pid, identity);

    if (object && object->type == V8_BYTECODE)
        return add_function(program, object->owner, position_at(program, object, offset).character);
    return add_function(program, identity, character);
}

static uint64_t inlined_function(const struct v8_object *code, uint32_t literal)
{
    for (uint32_t place = 1; place <= code->inlined.count; place++)
        if (literal_of_inlined_call(part_of(code, V8_INLINING_PLACES), place) == literal)
            return code->inlined.items[place - 1];
    return 0;
}

/* A call made by the function that was inlined at a place has the same callers as any of its instructions. */
static const struct call_site *site_within(const struct v8_object *code, uint32_t inlining)
{
    for (size_t i = 0; inlining && i < MIN(code->sites.sites.count, MAX_SEARCHED_SITES); i++) {
        const struct call_site *site = &code->sites.sites.items[i];

        if (site->count > 1 &&
            position_table_find(&code->positions, site->original_end - 1).inlining == inlining &&
            code->sites.frames.items[site->first + site->count - 1].literal ==
                literal_of_inlined_call(part_of(code, V8_INLINING_PLACES), inlining))
            return site;
    }
    return NULL;
}

/* Unless the code is at that very call, the innermost function has no line. Returns as add_function() does.
 */
static bool add_functions_of_site(const struct interpreted_program *program, const struct v8_object *code,
                                  const struct call_site *site, bool is_at_call)
{
    bool is_whole = true;

    for (size_t depth = MIN(site->count, MAX_INLINING_DEPTH); depth-- > 0;) {
        struct site_frame frame = code->sites.frames.items[site->first + depth];

        is_whole &= add_function_at(program, depth ? inlined_function(code, frame.literal) : code->owner,
                                    is_at_call || depth + 1 < site->count ? frame.offset : V8_NO_POSITION, 0);
    }
    return is_whole;
}

/* Up to Node 24, Maglev keeps no positions. Away from a call, nothing then tells which inlined function is
 * running. A leaf is charged to the function that holds them all; a caller is shown to be missing. */
static void note_unknown_inlining(const struct interpreted_program *program, bool is_leaf)
{
    const struct trace_sink *sink = &program->all->sink;

    sink->problem(sink->context, PROBLEM_NODE_INLINING_UNKNOWN, program->binary->path, 1);
    if (!is_leaf)
        v8_add_unnamed(v8_of(program), PROBLEM_NONE);
}

/* Returns as add_function() does. Maglev's positions tell the functions apart, but may put all that is in a
 * loop on the loop's first line. They are not used for lines, since its code refers to bytecode. */
static bool add_functions_of_code(const struct interpreted_program *program, struct v8_object *code,
                                  uint32_t offset, bool is_leaf)
{
    struct source_position position = position_at(program, code, offset);
    const struct call_site *site = is_leaf ? NULL : call_sites_find(&code->sites, offset + 1);
    bool is_whole = true;

    if (site && site->count > 0)
        return add_functions_of_site(program, code, site, true);
    if (site)
        position = position_at(program, code, site->original_end - 1);
    if (code->is_maglev && (site = site_within(code, position.inlining)))
        return add_functions_of_site(program, code, site, false);
    if (code->positions.count == 0 && code->inlined.count > 0)
        note_unknown_inlining(program, is_leaf);

    for (size_t depth = 0; position.inlining; depth++) {
        if (position.inlining > code->inlined.count || depth == MAX_INLINING_DEPTH) {
            v8_add_unnamed(v8_of(program), PROBLEM_RUNTIME_NAME_UNREAD);
            position.character = 0;
            break;
        }
        is_whole &= add_function_at(program, code->inlined.items[position.inlining - 1], V8_NO_POSITION,
                                    position.character);
        position = position_of_inlined_call(part_of(code, V8_INLINING_PLACES), position.inlining);
    }
    return add_function_at(program, code->owner, V8_NO_POSITION, position.character) && is_whole;
}

void v8_add_functions(const struct interpreted_program *program, uint64_t identity, uint32_t offset,
                      bool is_leaf)
{
    struct v8 *v8 = v8_of(program);
    struct v8_object *object = v8_objects_find(&v8->objects, program->pid, identity);

    if (v8->frames.count >= TRACE_MAX_DEPTH)
        return;
    if (!object)
        v8_add_unnamed(v8, PROBLEM_RUNTIME_NAME_UNREAD);
    else if (object->type == V8_FUNCTION)
        add_function(program, identity, 0);
    else if (!add_functions_of_code(program, object, offset, is_leaf))
        v8_objects_unsettle(&v8->objects, identity);
}
