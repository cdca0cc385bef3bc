/* All runtimes, as one. The calls are those of struct runtime. */
#pragma once

#include "runtime/runtime.h"
#include "unwind/unwinder.h"

struct runtime_set;

struct runtime_set *runtime_set_create(const struct trace_sink *sink, const struct runtime_options *options);
void runtime_set_destroy(struct runtime_set *set);

/* Never leaves *binary NULL. */
void runtime_set_detect(struct runtime_set *set, struct process *process, const struct record *record,
                        struct binary **binary);
void runtime_set_describe(struct runtime_set *set, uint32_t pid, struct reader sections);
bool runtime_set_prepare(const struct process *process, const struct record *record,
                         const struct rehearsal *rehearsal);
void runtime_set_resume(struct runtime_set *set);
enum problem runtime_set_merge(const struct process *process, const struct record *record,
                               frame_vector *frames, enum problem cut);

/* Lets the runtimes of a process take part in unwinding one of its samples. Keeps both pointers. */
struct runtime_guide {
    struct walk_guide guide;
    const struct process *process;
    const struct record *record;
};

struct runtime_guide runtime_guide_of(const struct process *process, const struct record *record);

void runtime_set_poll(struct runtime_set *set, enum poll_reason reason);
int64_t runtime_set_next_poll(const struct runtime_set *set);
