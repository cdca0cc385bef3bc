/* Node's JavaScript. The unwinder walks its frames as it does any generated code, and the BPF programs say
 * which function each was running. */
#include "runtime/v8/v8.h"

#include "collect/sections.h"
#include "runtime/variable_symbol.h"

#define BYTECODE_SIZES_SYMBOL "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"
#define MAX_REMEMBERED_BINARIES 1024

/* V8 may map its builtins a second time, near its heap. A mapping of the binary that is no larger than this
 * is taken for that copy, and does not move the program's addresses. */
#define BUILTINS_SIZE (8 * MIB)

static void *create(const struct trace_sink *sink, const struct runtime_options *options)
{
    struct v8 *v8 = NEW(struct v8);

    interpreters_init(&v8->programs, sink, options, 1U << CODE_JS);
    v8->programs.binaries[CODE_JS]->address_kind = ADDRESS_RUN_TIME; /* a leaf keeps its address */
    v8->objects = v8_objects_of(options->sent_codes);
    return v8;
}

static void destroy(void *context)
{
    struct v8 *v8 = context;

    interpreters_free(&v8->programs);
    v8_objects_free(&v8->objects);
    hash_map_free(&v8->bytecode_sizes);
    vector_free(&v8->calls);
    vector_free(&v8->frames);
    free(v8);
}

struct reader v8_bytecode_sizes(const struct interpreted_program *program)
{
    struct hash_map *known = &v8_of(program)->bytecode_sizes;
    const struct binary *binary = program->binary;

    if (!binary->image)
        return (struct reader){0};
    if (known->count == MAX_REMEMBERED_BINARIES)
        hash_map_free(known);

    struct hash_entry *entry = hash_map_find(known, binary->serial);
    if (!entry) {
        /* There are three sizes for each of about 200 bytecodes. */
        struct variable_symbol table = variable_symbol_find(binary, BYTECODE_SIZES_SYMBOL, 512, 767);

        entry = hash_map_put(known, binary->serial);
        entry->number = table.address << 16 | table.size;
    }

    struct reader constants = image_bytes_at(binary->image, entry->number >> 16);
    return reader_slice(&constants, entry->number & UINT16_MAX);
}

static void detect(void *context, const struct process *process, const struct record *record,
                   struct binary **binary, struct program_state **state)
{
    const struct interpreted_program *program = (struct interpreted_program *)*state;

    if (!program || (*binary && (*binary != program->binary || record->mmap.size > BUILTINS_SIZE)))
        interpreter_runtime.detect(context, process, record, binary, state);
    if (*state && !program)
        (*binary)->generator = GENERATOR_V8;
}

static void describe(void *context, uint32_t pid, struct reader sections)
{
    struct reader part = sections_find(sections, SECTION_V8_PART);

    if (part.size > 0)
        v8_objects_add(&((struct v8 *)context)->objects, pid, part);
}

static enum problem merge(struct program_state *state, const struct record *record, frame_vector *frames,
                          enum problem cut)
{
    struct interpreted_program *program = (struct interpreted_program *)state;
    struct reader calls = sections_find(record->sample.sections, SECTION_V8_CALLS);

    if (!record->sample.copy) /* the heap library walks only native frames */
        return cut;
    interpreted_program_attach(program, record->time);
    if (calls.data && program->file.layout)
        return v8_merge_calls(program, &record->sample, calls, frames, cut);
    VECTOR_FOREACH(frame, frames)
        if (frame->binary->generated || v8_is_builtin(program, frame)) {
            interpreted_program_explain_absence(program);
            break;
        }
    return cut;
}

const struct runtime v8_runtime = {
    .create = create,
    .destroy = destroy,
    .detect = detect,
    .describe = describe,
    .merge = merge,
};
