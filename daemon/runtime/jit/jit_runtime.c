/* Perf maps and jitdump files, as the runtime of every process that has anonymous executable memory. */
#include <fnmatch.h>

#include "base/text.h"
#include "runtime/jit/jit.h"
#include "runtime/runtime.h"

struct jit_context {
    struct jit *jit;
    struct runtime_options options;
};

struct jit_program {
    struct program_state state;
    struct jit_code *code;
};

static struct jit_code *code_of(const struct program_state *state)
{
    return ((const struct jit_program *)state)->code;
}

static struct program_state *create_program(struct jit_code *code);

static struct program_state *fork_program(struct program_state *state, uint32_t pid, int64_t time)
{
    return create_program(jit_code_fork(code_of(state), pid, time));
}

static void end_program(struct program_state *state, int64_t time)
{
    jit_code_end(code_of(state), time);
    free(state);
}

static struct program_state *create_program(struct jit_code *code)
{
    return xmemdup(&(struct jit_program){{fork_program, end_program}, code}, sizeof(struct jit_program));
}

static void *create(const struct trace_sink *sink, const struct runtime_options *options)
{
    return xmemdup(&(struct jit_context){jit_create(sink), *options}, sizeof(struct jit_context));
}

static void destroy(void *context)
{
    jit_destroy(((struct jit_context *)context)->jit);
    free(context);
}

static struct jit_code *create_code(const struct jit_context *context, const struct process *process)
{
    const struct runtime_options *options = &context->options;
    uint32_t pid = process->facts.pid;

    if (options->recording)
        return jit_code_of_recording(context->jit, pid, options->open_recorded_map(options->recording, pid));
    return jit_code_create(context->jit, pid, process->program_start);
}

/* Unless another runtime has looked into the file, its name must tell. */
static enum generator generator_in(const struct binary *binary, const char *path)
{
    static const struct {
        const char *pattern;
        enum generator generator;
    } known[] = {{"libjvm.so", GENERATOR_HOTSPOT},
                 {"node", GENERATOR_V8},
                 {"nodejs", GENERATOR_V8},
                 {"libnode.so*", GENERATOR_V8},
                 {"libcoreclr.so", GENERATOR_CORECLR}};
    const char *name = text_base_name(path);

    if (binary && !binary->generated && binary->generator)
        return binary->generator;
    for (size_t i = 0; i < ARRAY_SIZE(known); i++)
        if (name[0] == known[i].pattern[0] && fnmatch(known[i].pattern, name, 0) == 0)
            return known[i].generator;
    return GENERATOR_UNKNOWN;
}

static void detect(void *context, const struct process *process, const struct record *record,
                   struct binary **binary, struct program_state **state)
{
    const char *path = record->mmap.path;
    enum generator generator = generator_in(*binary, path);

    /* Some runtimes generate code into a memfd. */
    bool is_generated =
        !*binary || jit_is_dump_marker(path) || ((*binary)->fd < 0 && text_after(path, "/memfd:"));

    if (!*state && (generator || is_generated))
        *state = create_program(create_code(context, process));
    if (generator)
        jit_code_set_generator(code_of(*state), generator);
    if (is_generated)
        *binary = jit_code_map(code_of(*state), record);
}

/* .NET can replace a method in the middle of a loop. The new code seems to be called by the old, but links
 * its frame past that one, and so hides the real caller. Their names differ in the tier, which is in
 * brackets. */
static bool has_taken_over(const struct frame *frame, const struct frame *older)
{
    const char *name = frame->label ? frame->label->name : NULL;
    const char *tier = name && text_ends_with(name, "OSR]") ? strrchr(name, '[') : NULL;

    return tier && older->label &&
           (!older->label->name || strncmp(name, older->label->name, (size_t)(tier - name) + 1) == 0);
}

static enum problem merge(struct program_state *state, const struct record *record, frame_vector *frames,
                          enum problem cut)
{
    jit_code_label(code_of(state), record->time, frames);
    for (size_t i = 1; i < frames->count; i++)
        if (has_taken_over(&frames->items[i - 1], &frames->items[i])) {
            frames->count = i;
            return PROBLEM_CALLER_UNKNOWN;
        }
    return cut;
}

static void poll_files(void *context, enum poll_reason reason)
{
    static void (*const actions[])(struct jit *) = {
        [POLL_DUE] = jit_poll, [POLL_TICK] = jit_tick, [POLL_FLUSH] = jit_flush};

    actions[reason](((struct jit_context *)context)->jit);
}

static int64_t next_poll(const void *context)
{
    return jit_next_poll(((const struct jit_context *)context)->jit);
}

const struct runtime jit_runtime = {
    .create = create,
    .destroy = destroy,
    .detect = detect,
    .merge = merge,
    .poll = poll_files,
    .next_poll = next_poll,
};
