/* Python, Ruby and PHP, as one runtime. This finds the programs that run them, and asks the host to have
 * their calls read. */
#include "runtime/interpreter/interpreter.h"

#include <limits.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "collect/sections.h"
#include "host/host.h"
#include "runtime/interpreter/regular_expression.h"

#define ATTACH_INTERVAL (100 * MILLISECOND)

static struct program_state *copy_program(const struct interpreted_program *program)
{
    binary_hold(program->binary);
    return xmemdup(program, sizeof(*program));
}

/* The child is attached when it is first sampled, since most children only exec. */
static struct program_state *fork_program(struct program_state *state, uint32_t pid, int64_t time)
{
    struct interpreted_program child = *(struct interpreted_program *)state;

    child.pid = pid;
    child.attached = false;
    child.next_attempt = time;
    return copy_program(&child);
}

static void end_program(struct program_state *state, int64_t time)
{
    (void)time;
    binary_release(((struct interpreted_program *)state)->binary);
    free(state);
}

void interpreters_init(struct interpreters *all, const struct trace_sink *sink,
                       const struct runtime_options *options, unsigned kinds)
{
    all->sink = *sink;
    all->kinds = options->kinds & kinds;
    all->codes = code_table_of(options->sent_codes);
    for (enum code_kind kind = 0; kind < CODE_KIND_COUNT; kind++) {
        AUTO_FREE char *name = xasprintf("[%s]", code_kind_name(kind));

        if (kinds & 1U << kind)
            all->binaries[kind] = binary_create(name, ADDRESS_NONE, PROBLEM_NONE);
    }
    if (kinds & 1U << CODE_PHP)
        all->regular_expression = binary_create("[regular expression]", ADDRESS_NONE, PROBLEM_NONE);
}

void interpreters_free(struct interpreters *all)
{
    code_table_free(&all->codes);
    for (enum code_kind kind = 0; kind < CODE_KIND_COUNT; kind++)
        binary_release(all->binaries[kind]);
    binary_release(all->regular_expression);
    vector_free(&all->calls.calls);
    vector_free(&all->calls.runs);
    vector_free(&all->labels);
    vector_free(&all->spare);
}

static void *create(const struct trace_sink *sink, const struct runtime_options *options)
{
    struct interpreters *all = NEW(struct interpreters);

    interpreters_init(all, sink, options, 1U << CODE_PYTHON | 1U << CODE_RUBY | 1U << CODE_PHP);
    return all;
}

static void destroy(void *context)
{
    interpreters_free(context);
    free(context);
}

/* This fails while the exec that mapped the interpreter is still under way. */
static void attach(struct interpreted_program *program)
{
    if (!program->attached && program->file.layout && program->all->codes.sent)
        program->attached = host_attach_interpreter(program->pid, program->mapped_at) == 0;
}

void interpreted_program_attach(struct interpreted_program *program, int64_t time)
{
    if (!program->attached && time >= program->next_attempt) {
        attach(program);
        program->next_attempt = time + ATTACH_INTERVAL;
    }
}

static struct program_state *create_program(struct interpreters *all, const struct record *record,
                                            struct binary *binary)
{
    struct interpreter_file file = interpreter_identify(binary->fd, binary->file_identity);

    if (!(all->kinds & 1U << file.kind))
        return NULL;
    binary->is_interpreter = true;
    return copy_program(
        &(struct interpreted_program){{fork_program, end_program}, all, record->pid, file, .binary = binary});
}

static void note_shared_code(struct interpreted_program *program, const struct mmap_record *mmap)
{
    if (!text_after(mmap->path, "/dev/zero") && !text_after(mmap->path, "/anon_hugepage"))
        return;
    program->shared_code_start = MIN(program->shared_code_start ?: UINT64_MAX, mmap->start);
    program->shared_code_end = MAX(program->shared_code_end, mmap->start + mmap->size);
}

/* A process with two interpreters has the calls of the first that it mapped. */
static void detect(void *context, const struct process *process, const struct record *record,
                   struct binary **binary, struct program_state **state)
{
    const struct interpreters *all = context;

    (void)process;
    if (!*state && all->kinds && *binary && (*binary)->fd >= 0)
        *state = create_program(context, record, *binary);

    struct interpreted_program *program = (struct interpreted_program *)*state;
    if (!program)
        return;

    /* A library may be mapped whole at first, or loaded again at another address. */
    uint64_t bias = record->mmap.start - record->mmap.offset - program->file.code_shift;
    if (*binary == program->binary && (!program->mapped_at || bias != program->bias)) {
        program->mapped_at = record->mmap.start;
        program->bias = bias;
        program->attached = false;
    }
    if (*binary)
        attach(program);
    else
        note_shared_code(program, &record->mmap);
}

static void describe(void *context, uint32_t pid, struct reader sections)
{
    struct reader code = sections_find(sections, SECTION_CODE);

    if (code.size > 0)
        code_table_add(&((struct interpreters *)context)->codes, pid, code);
}

/* A frame of the interpreter's compiled code is marked as that, so that its calls can take its place. */
static bool step(struct program_state *state, const struct record *record, struct walk *walk,
                 const struct frame *callee, struct frame *frame)
{
    struct interpreted_program *program = (struct interpreted_program *)state;
    struct reader steps = sections_find(record->sample.sections, SECTION_CALLS);

    if (steps.data && compiled_code_step(program, steps, walk, callee, frame)) {
        frame->binary = program->all->binaries[program->file.kind];
        return true;
    }
    if (program->file.kind != CODE_PHP || walk->arch != &arch_x86_64 || !regular_expression_step(walk))
        return false;
    frame->binary = program->all->regular_expression;
    frame->address = 0;
    return true;
}

void interpreted_program_find_loop(struct interpreted_program *program, uint64_t address)
{
    if (program->loop.parts[0].size == 0 && address && program->binary->image)
        program->loop = loop_find(program->binary->image, address);
}

/* Where the loop is not known, any code of the interpreter will do. */
static bool runs_bytecode(const struct interpreted_program *program, const frame_vector *frames)
{
    VECTOR_FOREACH(frame, frames)
        if (frame->binary == program->binary &&
            (program->loop.parts[0].size == 0 || loop_holds(&program->loop, frame->address)))
            return true;
    return false;
}

void interpreted_program_explain_absence(const struct interpreted_program *program)
{
    const struct interpreter_file *file = &program->file;
    const struct trace_sink *sink = &program->all->sink;
    char subject[PATH_MAX];

    snprintf(subject, sizeof(subject), "%s (%s %s)", program->binary->path, code_kind_name(file->kind),
             *file->version ? file->version : "without a version");
    sink->problem(sink->context,
                  !file->layout               ? PROBLEM_RUNTIME_UNKNOWN
                  : !program->all->codes.sent ? PROBLEM_RUNTIME_NEEDS_BPF
                                              : PROBLEM_RUNTIME_NOT_READ,
                  subject, 1);
}

static enum problem merge(struct program_state *state, const struct record *record, frame_vector *frames,
                          enum problem cut)
{
    struct interpreted_program *program = (struct interpreted_program *)state;
    struct reader steps = sections_find(record->sample.sections, SECTION_CALLS);

    if (!record->sample.copy) /* the heap library walks only native frames */
        return cut;
    interpreted_program_attach(program, record->time);
    interpreted_program_find_loop(program, program->file.loop);
    if (steps.data)
        return interpreted_calls_merge(program, steps, frames, cut);
    if (runs_bytecode(program, frames))
        interpreted_program_explain_absence(program);
    return cut;
}

const struct runtime interpreter_runtime = {
    .create = create,
    .destroy = destroy,
    .detect = detect,
    .describe = describe,
    .step = step,
    .merge = merge,
};
