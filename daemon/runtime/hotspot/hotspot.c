/* HotSpot, the JVM of OpenJDK. Its frames are unwound from the copy of the stack, with descriptions of its
 * code that are read from its memory just after each sample. freeing.h says why those can be trusted. */
#include "base/random.h"
#include "base/text.h"
#include "host/interpreter/exports.h"
#include "runtime/hotspot/frames.h"
#include "runtime/runtime.h"

/* For what is remembered of all JVMs. Beyond it, the one that has most begins again. */
#define CACHE_MEMORY (32 * MIB)

/* How soon samples are fetched while some show new code, and otherwise. The sooner, the fewer have a
 * collection or the JVM's exit between them and their reads. */
#define WARMING_INTERVAL (15 * MILLISECOND)
#define WARM_INTERVAL (50 * MILLISECOND)

#define START_INTERVAL (20 * MILLISECOND)
#define MAX_START_INTERVAL (10 * SECOND)
#define MAX_SEARCHED_STACK (64 * KIB)

struct hotspot {
    struct trace_sink sink;
    struct target_memories *memories; /* NULL if no JVM is to be read */
    bool is_recording;
    struct binary *methods, *stubs;
    uint64_t secret;
    VECTOR(struct program *) programs;
    int64_t next_poll;
};

struct program {
    struct program_state state;
    struct hotspot *all;
    uint32_t pid;
    uint64_t mapped_at;
    const struct process *process;

    enum jvm_start start;
    int64_t start_time, start_interval; /* of the last attempt, and to the next */
    int64_t check_time;                 /* as of which its counters are wanted, whatever its samples need */
    struct jvm jvm;

    /* Of the walk in hand. */
    bool is_rehearsal, has_met_code;
    enum frame_kind callee;
};

static void *create(const struct trace_sink *sink, const struct runtime_options *options)
{
    struct hotspot *all = NEW(struct hotspot);

    all->sink = *sink;
    all->memories = options->kinds & 1U << CODE_JVM ? options->memories : NULL;
    all->is_recording = options->recording;
    all->methods = binary_create("[jvm]", ADDRESS_NONE, PROBLEM_NONE);
    all->stubs = binary_create("[jvm-stubs]", ADDRESS_NONE, PROBLEM_NONE);
    all->secret = random_number();
    return all;
}

static void destroy(void *context)
{
    struct hotspot *all = context;

    binary_release(all->methods);
    binary_release(all->stubs);
    vector_free(&all->programs);
    free(all);
}

/* A JVM forks only to exec. */
static struct program_state *fork_program(struct program_state *state, uint32_t pid, int64_t time)
{
    (void)state;
    (void)pid;
    (void)time;
    return NULL;
}

static void end_program(struct program_state *state, int64_t time)
{
    struct program *program = (struct program *)state;
    __auto_type programs = &program->all->programs;

    (void)time;
    VECTOR_FOREACH(other, programs)
        if (*other == program)
            *other = programs->items[--programs->count];
    target_memory_close(program->jvm.memory);
    binary_release(program->jvm.library.binary);
    jvm_cache_free(&program->jvm.cache);
    free(program);
}

static void continue_start(struct program *program)
{
    struct jvm *jvm = &program->jvm;

    if (program->start != JVM_WAITING || target_memory_is_busy(jvm->memory))
        return;
    jvm->time = program->start_time;
    program->start = jvm_start(jvm);
    if (program->start == JVM_READY)
        program->check_time = clock_monotonic();
}

static void begin_start(struct program *program, int64_t time)
{
    struct jvm *jvm = &program->jvm;

    if (program->start != JVM_NOT_READY || !program->all->memories ||
        time < program->start_time + program->start_interval)
        return;
    program->start_time = clock_monotonic();
    program->start_interval = MIN(MAX(2 * program->start_interval, START_INTERVAL), MAX_START_INTERVAL);
    if (!jvm->memory) {
        jvm->memory = target_memory_open(program->all->memories, program->pid, program->mapped_at);
        if (!jvm->memory)
            return;
    }
    binary_load(jvm->library.binary);
    program->start = jvm->library.binary->image ? JVM_WAITING : JVM_UNKNOWN;
    continue_start(program);
}

static void detect(void *context, const struct process *process, const struct record *record,
                   struct binary **binary, struct program_state **state)
{
    struct hotspot *all = context;
    struct program *program = (struct program *)*state;
    struct exports exports;

    if (all->is_recording || !*binary || (program && program->start != JVM_NOT_READY) ||
        !text_after(text_base_name((*binary)->path), "libjvm.so") || !exports_open((*binary)->fd, &exports) ||
        !exports_find(&exports, "gHotSpotVMStructs"))
        return;
    if (!program) {
        program = NEW(struct program);
        *program = (struct program){
            {fork_program, end_program}, all, record->pid, .process = process, .start = JVM_NOT_READY,
            .jvm.secret = all->secret};
        *state = &program->state;
        vector_push(&all->programs, program);
    }

    /* A library may be mapped whole at first. */
    binary_release(program->jvm.library.binary);
    program->mapped_at = record->mmap.start;
    program->jvm.library = (struct library){
        binary_hold(*binary), record->mmap.start - record->mmap.offset - exports.code_shift,
        exports_find(&exports, "gHotSpotVMStructs"), exports_find(&exports, "gHotSpotVMTypes")};

    /* A JVM that is only starting has no tables yet, and has freed nothing. Of any other, the counters must
     * be known before its first sample. */
    if (exports.machine != EM_X86_64)
        program->start = JVM_UNKNOWN;
    else if (process->program_start == 0)
        begin_start(program, record->time);
}

static void resume(void *context)
{
    const struct hotspot *all = context;

    VECTOR_FOREACH(each, &all->programs) {
        struct program *program = *each;

        continue_start(program);
        if (program->start == JVM_READY)
            jvm_is_checked_until(&program->jvm, program->check_time);
    }
}

static void label_frame(struct program *program, const struct java_frame *java, struct frame *frame)
{
    static const struct code_label unproven = {
        .hash = 2, .kind = CODE_JVM, .problem = PROBLEM_JVM_METHOD_UNPROVEN};
    const struct site *site = java->is_unproven          ? NULL
                              : java->kind == FRAME_JAVA ? java->site
                                                         : stub_site(&program->jvm, java->name);

    frame->binary = site && java->kind != FRAME_JAVA ? program->all->stubs : program->all->methods;
    frame->address = site ? site->number : 0;
    frame->label = site ? &site->label : &unproven;
}

static void count_problem(const struct program *program, enum problem problem)
{
    const struct trace_sink *sink = &program->all->sink;
    const char *path = program->jvm.library.binary->path;
    AUTO_FREE char *noted = arch_native() == &arch_x86_64 ? NULL : xasprintf("%s (not read on arm64)", path);

    sink->problem(sink->context, problem, noted ?: path, 1);
}

static bool step(struct program_state *state, const struct record *record, struct walk *walk,
                 const struct frame *callee, struct frame *frame)
{
    struct program *program = (struct program *)state;
    struct java_frame java;

    program->has_met_code = true;
    if (program->start != JVM_READY || !java_frame_is_at(&program->jvm, walk))
        return false;
    program->jvm.time = record->time;
    if (!callee || (callee->binary != program->all->methods && callee->binary != program->all->stubs))
        program->callee = FRAME_OTHER;
    walk->cut = java_frame_step(&program->jvm, walk, program->callee, &java);
    program->callee = java.kind;
    label_frame(program, &java, frame);
    if (program->is_rehearsal)
        return true;
    if (java.is_unproven)
        walk->cut = PROBLEM_JVM_CODE_UNPROVEN;
    else if (java.is_approximate)
        count_problem(program, PROBLEM_JVM_LEAF_APPROXIMATE);
    else if (java.kind == FRAME_GAP)
        count_problem(program, PROBLEM_JVM_FRAMES_PARKED);
    return true;
}

/* Each new blob would hold up the search for the next, so all that the stack points at are asked for. */
static void ask_for_blobs(struct jvm *jvm, const struct stack_copy *copy)
{
    uint64_t start = copy->registers.value[copy->arch->sp], word;

    for (uint64_t offset = 0; offset < MAX_SEARCHED_STACK && stack_read(copy, start + offset, &word);
         offset += sizeof(word))
        if (!range_holds(jvm->interpreter, word))
            blob_find(jvm, word);
}

static void trim_caches(struct hotspot *all)
{
    struct jvm_cache *largest = NULL;
    size_t total = 0;

    VECTOR_FOREACH(program, &all->programs) {
        struct jvm_cache *cache = &(*program)->jvm.cache;

        total += jvm_cache_size(cache);
        if (!largest || jvm_cache_size(cache) > jvm_cache_size(largest))
            largest = cache;
    }
    if (largest && total > CACHE_MEMORY)
        jvm_cache_free(largest);
}

static bool prepare(struct program_state *state, const struct record *record,
                    const struct rehearsal *rehearsal)
{
    struct program *program = (struct program *)state;
    struct hotspot *all = program->all;
    struct jvm *jvm = &program->jvm;

    if (!all->memories || !record->sample.copy || program->start == JVM_UNKNOWN)
        return true;

    if (target_memory_is_busy(jvm->memory))
        return false;
    jvm->is_waiting = jvm->has_news = program->has_met_code = false;
    program->is_rehearsal = true;

    enum problem cut = rehearsal->unwind(rehearsal);
    program->is_rehearsal = false;
    if (program->start != JVM_READY) {
        if (program->has_met_code)
            begin_start(program, record->time);
        return program->start != JVM_WAITING;
    }
    if (program->has_met_code)
        jvm_is_checked_until(jvm, record->time);
    if (cut && jvm->is_waiting)
        ask_for_blobs(jvm, record->sample.copy);
    if (jvm->has_news) {
        all->next_poll = MIN(all->next_poll, clock_monotonic() + WARMING_INTERVAL);
        trim_caches(all);
    }
    return !jvm->is_waiting;
}

static bool has_generated_code(const frame_vector *frames)
{
    VECTOR_FOREACH(frame, frames)
        if (frame->binary->generated)
            return true;
    return false;
}

/* The frames of a JVM that is not read have been found by the frame pointer. Unless compiled code keeps that,
 * it leads past callers without a sign. */
static enum problem merge(struct program_state *state, const struct record *record, frame_vector *frames,
                          enum problem cut)
{
    const struct program *program = (struct program *)state;
    const char *command_line = program->process->facts.command_line;

    if (!record->sample.copy || program->start == JVM_READY || !has_generated_code(frames))
        return cut;
    if (program->all->memories)
        count_problem(program, program->start == JVM_UNKNOWN ? PROBLEM_JVM_UNKNOWN : PROBLEM_JVM_NOT_READ);
    return cut || (command_line && strstr(command_line, "-XX:+PreserveFramePointer"))
               ? cut
               : PROBLEM_NO_UNWIND_RULES;
}

/* The counters of an idle JVM are read too, since its next sample needs a reading from before it. */
static void poll_jvms(void *context, enum poll_reason reason)
{
    struct hotspot *all = context;
    int64_t now = clock_monotonic();

    if (reason == POLL_DUE && now >= all->next_poll)
        all->next_poll = now + WARM_INTERVAL;
    if (reason == POLL_TICK)
        VECTOR_FOREACH(program, &all->programs)
            (*program)->check_time = now;
}

static int64_t next_poll(const void *context)
{
    const struct hotspot *all = context;

    return all->programs.count > 0 && all->memories ? all->next_poll : INT64_MAX;
}

const struct runtime hotspot_runtime = {
    .create = create,
    .destroy = destroy,
    .detect = detect,
    .prepare = prepare,
    .resume = resume,
    .step = step,
    .merge = merge,
    .poll = poll_jvms,
    .next_poll = next_poll,
};
