/* Matches the calls that the BPF programs noted with the frames that the unwinder found. */
#include "base/hash.h"
#include "runtime/v8/v8.h"
#include "unwind/stack_memory.h"

/* From a frame pointer to the caller's stack pointer, and to slots of the interpreter's frames. */
#define FRAME_TO_CALLER 16
#define FUNCTION_SLOT 16
#define BYTECODE_SLOT 32
#define OFFSET_SLOT 40

/* Calls without a frame come first. Of two for one frame, the one that knows its code comes first. */
static int compare_calls(const void *a, const void *b)
{
    const struct v8_call *first = a, *second = b;

    return COMPARE(first->frame, second->frame) ?: COMPARE(second->start, first->start);
}

static void read_calls(v8_call_vector *calls, struct reader section)
{
    bool is_sorted = true;

    for (calls->count = 0; reader_left(&section) >= sizeof(struct v8_call);) {
        struct v8_call *call = vector_at(calls, calls->count);

        reader_copy(&section, call, sizeof(*call));
        is_sorted &= call == calls->items || compare_calls(call - 1, call) <= 0;
    }
    if (!is_sorted)
        vector_sort(calls, compare_calls);
}

static const struct v8_call *call_at(const v8_call_vector *calls, uint64_t frame)
{
    size_t index = VECTOR_PARTITION(calls, call, call->frame < frame);

    return frame && index < calls->count && calls->items[index].frame == frame ? &calls->items[index] : NULL;
}

static bool runs(const struct v8_call *call, const struct frame *frame)
{
    return call && frame->binary->generated && frame->address - call->start < call->size;
}

static const struct v8_call *frameless_call(const v8_call_vector *calls, const struct frame *frame)
{
    for (size_t i = 0; i < calls->count && !calls->items[i].frame; i++)
        if (runs(&calls->items[i], frame))
            return &calls->items[i];
    return NULL;
}

/* The identity of the function that a call runs. Compiled code may refer to it by way of its bytecode. */
static uint64_t function_of(const struct interpreted_program *program, const struct v8_call *call)
{
    uint64_t identity = call->identity;

    for (int step = 0; step < 2; step++) {
        const struct v8_object *object = v8_objects_find(&v8_of(program)->objects, program->pid, identity);

        if (object && object->type != V8_FUNCTION)
            identity = object->owner;
    }
    return identity;
}

bool v8_is_builtin(const struct interpreted_program *program, const struct frame *frame)
{
    struct cfi_entry entry;

    return frame->binary == program->binary && frame->binary->image &&
           image_find_cfi(frame->binary->image, frame->address, &entry) < 0;
}

static bool looks_interpreted(const struct stack_copy *copy, uint64_t fp)
{
    uint64_t function, bytecode, offset;

    return stack_read(copy, fp - FUNCTION_SLOT, &function) && function & 1 &&
           stack_read(copy, fp - BYTECODE_SLOT, &bytecode) && bytecode & 1 &&
           stack_read(copy, fp - OFFSET_SLOT, &offset) && offset && (uint32_t)offset == 0;
}

static void keep(struct v8 *v8, const struct frame *frame)
{
    vector_push(&v8->frames, *frame);
}

/* The turbolizer format counts samples by instruction. A label's hash must then stand for its name too. */
static void keep_address(struct v8 *v8, size_t index, uint64_t address)
{
    struct frame *frame = &v8->frames.items[index];

    v8->labels[index].hash = (uint32_t)hash_u64(frame->address + frame->label->hash) | 1;
    frame->address = address;
}

/* Code without a frame of its own leaves the frame pointer to its caller. The unwinder then passes that
 * caller over, so it is put back here. fp is 0 if it is not known. */
static void merge_frame(const struct interpreted_program *program, const struct stack_copy *copy,
                        const struct frame *frame, uint64_t fp, bool is_leaf)
{
    struct v8 *v8 = v8_of(program);
    const struct v8_call *owner = call_at(&v8->calls, fp);
    const struct v8_call *running = runs(owner, frame) ? owner : frameless_call(&v8->calls, frame);

    if (running) {
        size_t innermost = v8->frames.count;

        v8_add_functions(program, running->identity, (uint32_t)(frame->address - running->start), is_leaf);
        if (is_leaf && innermost < v8->frames.count)
            keep_address(v8, innermost, frame->address);
        if (owner && owner != running && owner->identity &&
            function_of(program, owner) != function_of(program, running))
            v8_add_functions(program, owner->identity, owner->position, false);
    } else if (owner && owner->identity && (frame->binary->generated || v8_is_builtin(program, frame))) {
        if (is_leaf || owner->start)
            keep(v8, frame);
        else if (frame->binary->generated && owner->position == V8_NO_POSITION)
            v8_add_unnamed(v8, PROBLEM_RUNTIME_NAME_UNREAD); /* its code was not found, and may hold others */
        v8_add_functions(program, owner->identity, owner->position, false);
    } else if (!owner && !is_leaf && fp && frame->binary == program->binary && looks_interpreted(copy, fp) &&
               v8_is_builtin(program, frame)) {
        v8_add_unnamed(v8, PROBLEM_RUNTIME_NAME_UNREAD);
    } else {
        keep(v8, frame);
    }
}

enum problem v8_merge_calls(const struct interpreted_program *program, const struct sample_record *sample,
                            struct reader calls, frame_vector *frames, enum problem cut)
{
    struct v8 *v8 = v8_of(program);
    size_t leaf = VECTOR_PARTITION(frames, frame, frame->binary->kernel);

    read_calls(&v8->calls, calls);
    v8->frames.count = 0;

    uint64_t last = v8->calls.count >= V8_MAX_CALLS ? v8->calls.items[v8->calls.count - 1].frame : UINT64_MAX;
    for (size_t i = 0; i < frames->count; i++) {
        uint64_t caller = i >= leaf && i + 1 < frames->count ? frames->items[i + 1].stack_pointer : 0;

        if (frames->items[i].stack_pointer > last || v8->frames.count >= TRACE_MAX_DEPTH) {
            cut = PROBLEM_STACK_TOO_DEEP;
            break;
        }
        merge_frame(program, sample->copy, &frames->items[i], caller ? caller - FRAME_TO_CALLER : 0,
                    i == leaf);
    }

    frame_vector merged = v8->frames;
    v8->frames = *frames;
    *frames = merged;
    return cut;
}
