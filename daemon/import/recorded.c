#include "import/recorded.h"

#include "arm64/stack_effect.h"
#include "base/hash.h"
#include "unwind/image_rule.h"

#define JUDGED_SLOTS (32 * KIB)

/* Only the stubs around clone() have a caller in one part, and are a thread's entry in another. */
#define LARGEST_CLONE_STUB 256

enum chain_end {
    END_UNKNOWN,
    END_ENTRY,      /* of the thread */
    END_HAS_CALLER, /* so the chain should have gone on */
};

/* What the unwind tables say of chains that end in a stretch of code. */
struct judged_code {
    uint64_t start, size;
    uint32_t binary_serial;
    enum chain_end end;
};

static bool apply(struct machine *machine, struct process_table *table, const struct record *record,
                  const struct record_sink *sink)
{
    struct recorded *recorded = (struct recorded *)machine;
    bool is_build_id = record->type == RECORD_BUILD_ID;
    bool is_kernels = record->type == RECORD_KERNEL_CODE ||
                      ((is_build_id || record->type == RECORD_MMAP) && record->mmap.kernel);

    (void)table;
    (void)sink;
    if (is_build_id)
        recorded_files_identify(&recorded->files, &record->mmap);
    if (is_kernels)
        recorded_kernel_apply(recorded->kernel, record);
    return is_build_id || is_kernels;
}

static struct binary *find_binary(struct machine *machine, const struct record *record)
{
    return recorded_files_find(&((struct recorded *)machine)->files, &record->mmap);
}

static struct thread *find_thread(struct machine *machine, struct process_table *table,
                                  const struct record *record, uint32_t tid, const struct record_sink *sink)
{
    (void)machine;
    (void)sink;
    return process_table_thread(table, record->pid, tid);
}

static int open_perf_map(const void *search, uint32_t pid)
{
    return file_search_perf_map(search, pid);
}

static struct judged_code judge_code(const struct frame *frame)
{
    const struct image *image = frame->binary->image;
    enum rule_kind kind = image_rule_find(image, frame->address, false).kind;
    struct judged_code code = {frame->address, 1, frame->binary->serial, END_UNKNOWN};
    uint64_t size, start = image_function_start(image, frame->address, &size);

    if (kind == RULE_ENTRY || kind == RULE_CONTEXT_ENTRY || kind == RULE_AFTER_CLONE)
        code.end = END_ENTRY;
    else if (kind == RULE_SIMPLE || kind == RULE_GENERAL)
        code.end = END_HAS_CALLER;
    if (code.end == END_HAS_CALLER && size > LARGEST_CLONE_STUB) {
        code.start = start;
        code.size = size;
    }
    return code;
}

static enum chain_end judge_end(struct recorded *recorded, const struct frame *frame)
{
    const struct binary *binary = frame->binary;
    const struct image *image = binary->image;

    if (!image || !(image->eh_frame || image->debug_frame || image->go))
        return END_UNKNOWN;

    uint64_t block = frame->address / LARGEST_CLONE_STUB ^ (uint64_t)binary->serial << 40;
    struct judged_code *code = &recorded->judged[hash_u64(block) % JUDGED_SLOTS];
    if (code->binary_serial == binary->serial && frame->address - code->start < code->size)
        return code->end;

    /* Small functions share a block, so each address has a second place. */
    struct judged_code *exact = &recorded->judged[hash_u64(hash_u64(block) + frame->address) % JUDGED_SLOTS];
    if (exact->binary_serial == binary->serial && frame->address - exact->start < exact->size)
        return exact->end;

    struct judged_code fresh = judge_code(frame);
    *(fresh.size > 1 ? code : exact) = fresh;
    return fresh.end;
}

/* The kernel follows frame pointers until it cannot read on, so a chain that meets code without them ends in
 * numbers that are no addresses. Those are dropped. Returns whether there were any. */
static bool add_chain(struct recorded *recorded, const struct address_space *space,
                      const struct call_chain *chain, frame_vector *frames)
{
    const struct mapping *mapping = NULL;
    size_t depth = MIN(chain->depth, TRACE_MAX_DEPTH - MIN(frames->count, TRACE_MAX_DEPTH)),
           kept = MIN(depth, 1);
    bool astray = false;

    vector_reserve(frames, frames->count + depth);
    struct frame *added = frames->items + frames->count;
    for (size_t i = 0; i < depth; i++) {
        uint64_t address = chain->addresses[i] - (i > 0);

        if (!mapping || address < mapping->start || address >= mapping->end)
            mapping = address_space_find(space, address);
        if (mapping && mapping_frame(mapping, address, &added[i])) {
            kept = i + 1;
            astray = false;
        } else {
            added[i] = (struct frame){.binary = recorded->unknown};
            astray |= i > 0 && chain->addresses[i] != 0;
        }
    }
    frames->count += kept;
    return astray;
}

/* Go's table counts from the stack pointer, though every frame with a size saves the frame pointer. So do
 * GCC's on arm64. */
static bool links_frame_anyway(const struct image *image, struct rule rule)
{
    if (image->arch == &arch_arm64)
        return arm64_rule_has_record(rule);
    return image->go && rule.cfa_offset > image->arch->word_size;
}

/* A leaf that has not saved its return address is missing from the chain of frame pointers, so its caller is
 * taken from the link register. Returns whether it was. */
static bool add_first_caller(struct unwinder *unwinder, const struct address_space *space, uint64_t link,
                             frame_vector *frames, size_t leaf)
{
    const struct mapping *mapping = link ? address_space_find(space, link - 1) : NULL;
    struct frame caller;

    if (!mapping || frames->count == leaf || frames->count == TRACE_MAX_DEPTH)
        return false;

    struct rule rule = unwinder_rule(unwinder, &frames->items[leaf], true);
    if ((rule.kind != RULE_SIMPLE && rule.kind != RULE_INFERRED) || rule.return_depth > 0 ||
        !mapping_frame(mapping, link - 1, &caller))
        return false;
    vector_splice(frames, leaf + 1, 0, &caller, 1);
    return true;
}

/* While a function has not set its frame pointer, following that passes over its caller. The tables show it
 * for a file's code. Nothing does for generated code, whose leaf may be in its prologue or epilogue,
 * and which may not set it at all. */
static enum problem judge_links(struct unwinder *unwinder, const struct frame *frames, size_t count,
                                bool has_first_caller)
{
    if (frames[0].binary->generated)
        return PROBLEM_CALLER_UNKNOWN;
    for (size_t i = has_first_caller; i + 1 < count; i++) {
        const struct image *image = frames[i].binary->image;
        struct rule rule = unwinder_rule(unwinder, &frames[i], i == 0);

        if (frames[i].binary->generated && !generator_links_callers(frames[i].binary->generator))
            return PROBLEM_CALLER_UNKNOWN;
        if (rule.kind == RULE_GENERAL && i == 0) /* a stub of the PLT, or assembly */
            return PROBLEM_NO_FRAME_POINTER;
        if (rule.kind == RULE_SIMPLE && !rule.from_fp && !links_frame_anyway(image, rule))
            return PROBLEM_NO_FRAME_POINTER;
    }
    return PROBLEM_NONE;
}

static enum problem add_user_chain(struct recorded *recorded, struct unwinder *unwinder,
                                   const struct process *process, const struct sample_record *sample,
                                   frame_vector *frames)
{
    if (sample->user.depth == 0)
        return sample->at_depth_limit ? PROBLEM_PERF_DEPTH_LIMIT
               : sample->user_cut     ? PROBLEM_NO_USER_STACK
                                      : PROBLEM_NONE;

    size_t leaf = frames->count;
    bool astray = add_chain(recorded, &process->space, &sample->user, frames);
    if (sample->user_cut)
        return PROBLEM_NO_USER_STACK;
    if (!sample->has_chain)
        return PROBLEM_NONE;

    bool has_first_caller = add_first_caller(unwinder, &process->space, sample->link, frames, leaf);
    enum chain_end end = judge_end(recorded, &frames->items[frames->count - 1]);
    if (end != END_ENTRY) {
        if (frames->count == TRACE_MAX_DEPTH)
            return PROBLEM_STACK_TOO_DEEP;
        if (sample->at_depth_limit && !astray)
            return PROBLEM_PERF_DEPTH_LIMIT;
        if (astray || end == END_HAS_CALLER)
            return sample->from_branches ? PROBLEM_PERF_DEPTH_LIMIT : PROBLEM_NO_FRAME_POINTER;
    }
    return sample->from_branches || frames->count == leaf
               ? PROBLEM_NONE
               : judge_links(unwinder, frames->items + leaf, frames->count - leaf, has_first_caller);
}

/* A stack counts as cut only if there is evidence that it is. */
static enum problem add_frames(struct machine *machine, struct unwinder *unwinder, struct process *process,
                               const struct record *record, frame_vector *frames)
{
    struct recorded *recorded = (struct recorded *)machine;
    const struct sample_record *sample = &record->sample;

    if (sample->named_count > 0)
        return named_frames_add(&recorded->named, sample, recorded->unknown, frames);
    recorded_kernel_add_frames(recorded->kernel, &sample->kernel, frames);

    size_t kernel_depth = frames->count;
    enum problem cut =
        sample->copy ? unwinder_walk(unwinder, &process->space, sample->copy, NULL, recorded->unknown, frames)
                     : add_user_chain(recorded, unwinder, process, sample, frames);

    /* Until exec returns, the registers are those of a program that is gone. */
    if (process->in_exec && kernel_depth > 0 && frames->count > kernel_depth &&
        frames->items[kernel_depth].binary == recorded->unknown) {
        frames->count = kernel_depth;
        return PROBLEM_NONE;
    }
    process->in_exec &= frames->count == kernel_depth;
    return cut;
}

struct recorded *recorded_create(const struct file_search *search)
{
    struct recorded *recorded = NEW(struct recorded);

    recorded->machine =
        (struct machine){apply, find_binary, find_thread, add_frames,
                         .runtimes = {.open_recorded_map = open_perf_map, .recording = search}};
    recorded->files.search = search;
    recorded->kernel = recorded_kernel_create(&recorded->files);
    recorded->unknown = binary_create("[unknown]", ADDRESS_NONE, PROBLEM_NONE);
    recorded->judged = xcalloc(JUDGED_SLOTS, sizeof(struct judged_code));
    return recorded;
}

void recorded_destroy(struct recorded *recorded)
{
    if (!recorded)
        return;
    recorded_kernel_destroy(recorded->kernel);
    recorded_files_free(&recorded->files);
    named_frames_free(&recorded->named);
    binary_release(recorded->unknown);
    free(recorded->judged);
    free(recorded);
}
