#include "import/perf_script/script_sample.h"

#include "arch/arch.h"
#include "base/text.h"
#include "import/perf_script/script_name.h"

#define MAX_FRAMES (64 * KIB)

void script_sample_free(struct script_sample *sample)
{
    vector_free(&sample->frames);
    vector_free(&sample->names);
    string_table_free(&sample->texts);
    string_table_free(&sample->event_names);
    vector_free(&sample->events);
    hash_map_free(&sample->comms);
    arena_free(&sample->arena);
}

static const char *keep_text(struct script_sample *sample, struct span text)
{
    if (text.size == 0)
        return NULL;
    return string_table_text(&sample->texts,
                             string_table_intern_bytes(&sample->texts, text.start, text.size, NULL));
}

static const char *keep_name(struct script_sample *sample, struct span text)
{
    if (text.size == 0)
        return NULL;

    uint32_t id = string_table_intern_bytes(&sample->texts, text.start, text.size, NULL);
    const char **name = vector_at(&sample->names, id);
    if (!*name) {
        AUTO_FREE char *plain = script_name_demangle(string_table_text(&sample->texts, id));

        *name = keep_text(sample, plain ? (struct span){plain, strlen(plain)} : text);
    }
    return *name;
}

/* After a colon come a counter's modifiers, or a tracepoint's name. */
static struct event_type describe_event(const char *name)
{
    const char *colon = strchr(name, ':');
    bool is_tracepoint = colon && !strchr(name, '/') && !text_after(name, "mem:") &&
                         colon[1 + strspn(colon + 1, "ukhpPGHSDIWebR")];
    bool is_clock = text_after(name, "cpu-clock") || text_after(name, "task-clock");

    return (struct event_type){name, is_tracepoint ? EVENT_TRACEPOINT : EVENT_COUNTER,
                               is_clock ? UNIT_NANOSECONDS : UNIT_COUNT};
}

/* Without periods a sample weighs 1, which is not a time. */
static const struct event_type *find_event(struct script_sample *sample, const struct script_header *header)
{
    struct span name = header->event.start ? header->event : (struct span){"samples", strlen("samples")};
    uint32_t id = string_table_intern_bytes(&sample->event_names, name.start, name.size, NULL);

    if (id > RECORDING_MAX_EVENTS)
        return NULL;

    struct event_type **event = vector_at(&sample->events, id);
    if (!*event) {
        *event = ARENA_NEW(&sample->arena, struct event_type);
        **event = describe_event(string_table_text(&sample->event_names, id));
        if (header->period == 1)
            (*event)->unit = UNIT_COUNT;
    }
    return *event;
}

static void name_thread(struct script_sample *sample, struct span comm)
{
    const struct record *record = &sample->record;
    uint32_t id = string_table_intern_bytes(&sample->texts, comm.start, comm.size, NULL);
    uint64_t *known = &hash_map_put(&sample->comms, record->tid)->number;

    if (*known == ((uint64_t)record->pid << 32 | id))
        return;
    *known = (uint64_t)record->pid << 32 | id;
    record_deliver(sample->sink, &(struct record){RECORD_COMM, record->time, record->pid, record->tid,
                                                  .comm.name = string_table_text(&sample->texts, id)});
}

static bool is_kernel_path(const char *path)
{
    static const char *const of_processes[] = {"[vdso", "[vsyscall]", "[unknown]", "[heap]",    "[stack",
                                               "[anon", "[JIT]",      "[uprobes]", "[sigpage]", "[vectors]"};
    const char *name = text_base_name(path);

    if (path[0] != '[')
        return text_after(name, "vmlinux") || text_ends_with(name, ".ko") || strstr(name, ".ko.");
    for (size_t i = 0; i < ARRAY_SIZE(of_processes); i++)
        if (text_after(path, of_processes[i]))
            return false;
    return true;
}

static void push_frame(struct script_sample *sample, const struct script_frame *line)
{
    size_t count = sample->frames.count;
    bool inlined = span_is(line->path, "inlined");
    struct named_frame frame = {
        .address = line->address,
        .offset = line->has_offset ? line->offset : UINT64_MAX,
        .name = keep_name(sample, line->name),
        .path = inlined ? NULL : keep_text(sample, line->path),
        .inlined = inlined,
    };

    /* A high address outside a user's frames is the end of a chain gone astray. */
    frame.kernel = (frame.path && is_kernel_path(frame.path)) ||
                   (arch_is_kernel_address(frame.address) && !span_is(line->path, "[vsyscall]") &&
                    (count == 0 || sample->frames.items[count - 1].kernel));
    if (count < MAX_FRAMES)
        vector_push(&sample->frames, frame);
}

bool script_sample_begin(struct script_sample *sample, const struct script_header *header)
{
    struct recording *recording = sample->recording;
    int64_t time = MIN(header->time + (sample->has_deltas ? sample->record.time : 0), RECORDING_MAX_TIME);

    script_sample_end(sample);
    sample->record = (struct record){
        .type = RECORD_SAMPLE,
        .time = recording->has_times ? time : (int64_t)recording->samples + 1,
        .pid = header->pid == UINT32_MAX ? 0 : header->pid,
        .tid = header->tid == UINT32_MAX ? 0 : header->tid,
        .sample = {find_event(sample, header), header->cpu, .count = 1, .weight = header->period},
    };
    if (!sample->record.sample.event)
        return false;
    sample->open = true;
    if (header->comm.start)
        name_thread(sample, header->comm);
    if (header->frame.has_address)
        push_frame(sample, &header->frame);
    return true;
}

void script_sample_add_frame(struct script_sample *sample, const struct script_frame *frame)
{
    /* What looked like a frame on the first line was the address of some data. */
    if (!sample->has_chain)
        sample->frames.count = 0;
    sample->has_chain = true;

    /* It stands for a deferred chain that perf did not join to its sample. */
    if (span_is(frame->name, "(cookie)"))
        sample->record.sample.user_cut = true;
    else
        push_frame(sample, frame);
}

void script_sample_set_source(struct script_sample *sample, struct span file, uint32_t line, bool inlined)
{
    struct named_frame *frame = &sample->frames.items[sample->frames.count - 1];

    frame->file = keep_text(sample, file);
    frame->line = line;
    frame->inlined |= inlined;
}

void script_sample_end(struct script_sample *sample)
{
    struct sample_record *record = &sample->record.sample;

    if (!sample->open)
        return;
    record->named = sample->frames.items;
    record->named_count = sample->frames.count;
    record->has_chain = sample->has_chain;

    size_t depth = 0;
    VECTOR_FOREACH(frame, &sample->frames)
        depth += !frame->inlined;
    record->at_depth_limit = depth == PERF_DEPTH_LIMIT;

    sample->recording->samples++;
    record_deliver(sample->sink, &sample->record);
    sample->frames.count = 0;
    sample->open = sample->has_chain = false;
}
