#include "runtime/runtime_set.h"

/* They are called in this order. Perf maps come last, for the generated code that no other has named. */
static const struct runtime *const runtimes[] = {&interpreter_runtime, &hotspot_runtime, &v8_runtime,
                                                 &jit_runtime};

struct runtime_set {
    void *contexts[ARRAY_SIZE(runtimes)];
};

struct runtime_set *runtime_set_create(const struct trace_sink *sink, const struct runtime_options *options)
{
    struct runtime_set *set = NEW(struct runtime_set);

    for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
        set->contexts[i] = runtimes[i]->create(sink, options);
    return set;
}

void runtime_set_destroy(struct runtime_set *set)
{
    for (size_t i = 0; set && i < ARRAY_SIZE(runtimes); i++)
        runtimes[i]->destroy(set->contexts[i]);
    free(set);
}

void runtime_set_detect(struct runtime_set *set, struct process *process, const struct record *record,
                        struct binary **binary)
{
    for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
        struct program_state *state = i < process->states.count ? process->states.items[i] : NULL;

        runtimes[i]->detect(set->contexts[i], process, record, binary, &state);
        if (state)
            *vector_at(&process->states, i) = state;
    }
}

void runtime_set_describe(struct runtime_set *set, uint32_t pid, struct reader sections)
{
    for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
        if (runtimes[i]->describe)
            runtimes[i]->describe(set->contexts[i], pid, sections);
}

bool runtime_set_prepare(const struct process *process, const struct record *record,
                         const struct rehearsal *rehearsal)
{
    bool is_ready = true;

    for (size_t i = 0; i < ARRAY_SIZE(runtimes) && i < process->states.count; i++)
        if (process->states.items[i] && runtimes[i]->prepare)
            is_ready &= runtimes[i]->prepare(process->states.items[i], record, rehearsal);
    return is_ready;
}

void runtime_set_resume(struct runtime_set *set)
{
    for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
        if (runtimes[i]->resume)
            runtimes[i]->resume(set->contexts[i]);
}

static bool step(const struct walk_guide *base, struct walk *walk, const struct frame *callee,
                 struct frame *frame)
{
    const struct runtime_guide *guide = (const struct runtime_guide *)base;
    const program_states *states = &guide->process->states;

    for (size_t i = 0; i < ARRAY_SIZE(runtimes) && i < states->count; i++)
        if (states->items[i] && runtimes[i]->step &&
            runtimes[i]->step(states->items[i], guide->record, walk, callee, frame))
            return true;
    return false;
}

struct runtime_guide runtime_guide_of(const struct process *process, const struct record *record)
{
    return (struct runtime_guide){{step}, process, record};
}

enum problem runtime_set_merge(const struct process *process, const struct record *record,
                               frame_vector *frames, enum problem cut)
{
    for (size_t i = 0; i < ARRAY_SIZE(runtimes) && i < process->states.count; i++)
        if (process->states.items[i])
            cut = runtimes[i]->merge(process->states.items[i], record, frames, cut);
    return cut;
}

void runtime_set_poll(struct runtime_set *set, enum poll_reason reason)
{
    for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
        if (runtimes[i]->poll)
            runtimes[i]->poll(set->contexts[i], reason);
}

int64_t runtime_set_next_poll(const struct runtime_set *set)
{
    int64_t first = INT64_MAX;

    for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
        int64_t due = runtimes[i]->next_poll ? runtimes[i]->next_poll(set->contexts[i]) : INT64_MAX;

        first = MIN(first, due);
    }
    return first;
}
