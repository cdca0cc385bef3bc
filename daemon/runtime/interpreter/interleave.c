#include "runtime/interpreter/interleave.h"

#include "binary/binary.h"

/* Places of runs that replace no frame. */
#define INNERMOST (SIZE_MAX - 1)
#define OUTERMOST SIZE_MAX

static bool is_loop(const struct native_stack *native, size_t index)
{
    const struct frame *frame = index < native->frames->count ? &native->frames->items[index] : NULL;

    return frame && frame->binary == native->interpreter && loop_holds(native->loop, frame->address);
}

/* Compiled code that the loop has called, perhaps through a helper, goes on with the loop's run. Ruby also
 * enters it without the loop. */
static bool holds_run(const struct native_stack *native, size_t index)
{
    return is_loop(native, index) || (native->frames->items[index].binary == native->compiled &&
                                      !is_loop(native, index + 1) && !is_loop(native, index + 2));
}

static bool holds_address(const struct native_stack *native, size_t index, uint64_t address)
{
    const struct frame *frame = &native->frames->items[index];

    return index + 1 < native->frames->count && frame->binary == native->interpreter &&
           frame[0].stack_pointer <= address && address < frame[1].stack_pointer;
}

static bool place_by_address(const struct native_stack *native, struct call_runs *calls)
{
    size_t next = 0, count = native->frames->count;

    VECTOR_FOREACH(run, &calls->runs) {
        /* The last run of a broken chain has no address. */
        while (next < count && !(run->native_address ? holds_address(native, next, run->native_address)
                                                     : is_loop(native, next)))
            next++;
        run->place = next < count ? next++ : OUTERMOST;
    }
    return !native->is_whole || calls->runs.items[calls->runs.count - 1].place != OUTERMOST;
}

/* For a moment, as the loop is entered or left, the leaf has a run without a frame or a frame without a run.
 * That shows only if both sides are whole. */
static void place_by_count(const struct native_stack *native, struct call_runs *calls)
{
    size_t count = native->frames->count, holders = 0, next = 0, last = INNERMOST;
    bool are_whole = native->is_whole && calls->is_whole;

    for (size_t i = 0; i < count; i++)
        holders += holds_run(native, i);

    bool skips_frame = are_whole && holders == calls->own_runs + 1;
    for (size_t i = 0; i < calls->runs.count; i++) {
        struct run *run = &calls->runs.items[i];

        if (i == 0 && are_whole && calls->own_runs == holders + 1) {
            run->place = INNERMOST;
            continue;
        }
        for (; next < count && (!holds_run(native, next) || skips_frame); next++)
            skips_frame &= !holds_run(native, next);
        if (i >= calls->own_runs || (next == count && !native->is_whole))
            run->place = OUTERMOST;
        else
            run->place = last = next < count ? next++ : last;
    }
}

/* Returns whether there were any. */
static bool add_runs_at(const struct call_runs *calls, size_t place, size_t *next, frame_vector *frames)
{
    size_t first = *next;

    for (; *next < calls->runs.count && calls->runs.items[*next].place == place; ++*next) {
        const struct run *run = &calls->runs.items[*next];

        for (size_t i = 0; i < run->count; i++)
            vector_push(frames, calls->calls.items[run->first + i]);
    }
    return *next > first;
}

/* Compiled code and the stubs of Python's -X perf would show a call a second time. */
static bool repeats_call(const struct native_stack *native, size_t index)
{
    const struct binary *binary = native->frames->items[index].binary;

    return binary == native->compiled || (binary->generated && index > 0 && is_loop(native, index - 1));
}

bool interleave(const struct native_stack *native, struct call_runs *calls, frame_vector *spare)
{
    frame_vector *frames = native->frames, merged = *spare;
    size_t index = 0, next = 0;
    bool agree = true;

    if (calls->runs.count > 0 && calls->runs.items[0].native_address)
        agree = place_by_address(native, calls);
    else
        place_by_count(native, calls);

    merged.count = 0;
    for (; index < frames->count && frames->items[index].binary->kernel; index++)
        vector_push(&merged, frames->items[index]);
    add_runs_at(calls, INNERMOST, &next, &merged);
    for (; index < frames->count; index++)
        if (!add_runs_at(calls, index, &next, &merged) && !repeats_call(native, index))
            vector_push(&merged, frames->items[index]);
    add_runs_at(calls, OUTERMOST, &next, &merged);

    *spare = *frames;
    *frames = merged;
    return agree;
}
