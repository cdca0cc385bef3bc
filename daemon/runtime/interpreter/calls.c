/* Turns the steps that the BPF programs took through an interpreter's chain into frames. */
#include "runtime/interpreter/interpreter.h"

/* In Python 3.11 and 3.12, the loop shows its caller a stale frame within its first instructions. */
#define LOOP_PROLOGUE 192

/* A forked process has not touched the page of a name that is a constant of the interpreter, like Ruby's
 * <main>. The file has it. */
static const char *name_of(const struct interpreted_program *program, const struct interpreted_code *code)
{
    const struct image *image = program->binary->image;

    if (!code->name_address)
        return code->name;

    struct reader constants =
        image ? image_bytes_at(image, code->name_address - program->bias) : (struct reader){0};
    const char *name = reader_string(&constants);
    return *name ? name : NULL;
}

/* The frames of equal functions and lines are equal, in whichever process. */
static void add_call(struct interpreted_program *program, const struct step *step)
{
    struct interpreters *all = program->all;
    struct interpreted_code *code = code_table_find(&all->codes, program->pid, step->value);
    const char *name = code ? name_of(program, code) : NULL;
    struct code_label label = {.hash = 1, .kind = program->file.kind, .problem = PROBLEM_RUNTIME_NAME_UNREAD};

    if (name) {
        uint32_t line = interpreted_code_line(code, step->position);

        label =
            (struct code_label){name, line + 1, line, *code->file ? code->file : NULL, .kind = label.kind};
    }
    vector_push(&all->labels, label);
    vector_push(&all->calls.calls, (struct frame){all->binaries[label.kind], name ? code->hash >> 1 : 0,
                                                  .label = &all->labels.items[all->labels.count - 1]});
}

static void end_run(struct call_runs *calls, uint64_t native_address)
{
    size_t first = 0;

    if (calls->runs.count > 0) {
        struct run last = calls->runs.items[calls->runs.count - 1];

        first = last.first + last.count;
    }
    if (first < calls->calls.count)
        vector_push(&calls->runs,
                    (struct run){first, calls->calls.count - first, .native_address = native_address});
}

/* Fills all->calls. Returns why they stop short, if they do. */
static enum problem read_steps(struct interpreted_program *program, struct reader steps)
{
    struct interpreters *all = program->all;
    struct call_runs *calls = &all->calls;
    enum problem cut = PROBLEM_RUNTIME_CHAIN_BROKEN;

    calls->calls.count = calls->runs.count = all->labels.count = 0;
    calls->own_runs = SIZE_MAX;
    vector_reserve(&all->labels, steps.size / sizeof(struct step)); /* frames point into it */
    while (reader_left(&steps) >= sizeof(struct step)) {
        struct step step;

        reader_copy(&steps, &step, sizeof(step));
        if (step.type == STEP_CALL)
            add_call(program, &step);
        else if (step.type == STEP_ENTRY)
            end_run(calls, step.value);
        else if (step.type == STEP_RESUMER)
            calls->own_runs = MIN(calls->own_runs, calls->runs.count);
        else if (step.type == STEP_LOOP)
            interpreted_program_find_loop(program, step.value - program->bias);
        else
            cut = step.type == STEP_END ? PROBLEM_NONE : PROBLEM_STACK_TOO_DEEP;
    }
    end_run(calls, 0);
    calls->own_runs = MIN(calls->own_runs, calls->runs.count);
    calls->is_whole = !cut;
    return cut;
}

/* The call that the loop is only just taking up is left out, since it may be one that has returned. */
static void distrust_prologue(const struct interpreted_program *program, const struct frame *leaf)
{
    struct call_runs *calls = &program->all->calls;
    struct run *run = calls->runs.items;
    bool has_cframes = program->file.kind == CODE_PYTHON && program->file.layout &&
                       program->file.layout->python.thread_cframe;

    if (has_cframes && calls->runs.count > 0 && leaf->binary == program->binary &&
        leaf->address - program->file.loop < LOOP_PROLOGUE && run->count == 1 && run->native_address &&
        run->native_address < leaf[1].stack_pointer)
        run->count = 0;
}

/* Compiled code notes where it is only before it calls out, so the leaf's line is an earlier one. */
static void drop_stale_line(struct interpreters *all, const struct frame *leaf, const struct binary *compiled)
{
    if (leaf->binary == compiled && all->labels.count > 0) {
        all->labels.items[0].line = 0;
        all->labels.items[0].hash = 1;
    }
}

/* PHP's fibers begin in code without unwind tables, which is the end of their native stack. */
static bool ends_at_fiber(const struct interpreted_program *program, const frame_vector *frames,
                          enum problem cut)
{
    const struct call_runs *calls = &program->all->calls;

    return cut == PROBLEM_NO_UNWIND_RULES && calls->own_runs < calls->runs.count &&
           frames->items[frames->count - 1].binary == program->binary;
}

enum problem interpreted_calls_merge(struct interpreted_program *program, struct reader steps,
                                     frame_vector *frames, enum problem cut)
{
    struct interpreters *all = program->all;
    struct native_stack native = {frames, !cut, program->binary, &program->loop,
                                  all->binaries[program->file.kind]};
    enum problem chain_cut = read_steps(program, steps);
    size_t leaf = VECTOR_PARTITION(frames, frame, frame->binary->kernel);

    if (ends_at_fiber(program, frames, cut))
        cut = PROBLEM_NONE;
    native.is_whole = !cut;
    if (leaf + 1 < frames->count) {
        distrust_prologue(program, &frames->items[leaf]);
        drop_stale_line(all, &frames->items[leaf], native.compiled);
    }
    if (!interleave(&native, &all->calls, &all->spare))
        chain_cut = PROBLEM_RUNTIME_CHAIN_BROKEN;
    if (frames->count > TRACE_MAX_DEPTH) {
        frames->count = TRACE_MAX_DEPTH;
        return PROBLEM_STACK_TOO_DEEP;
    }
    return cut ?: chain_cut;
}
