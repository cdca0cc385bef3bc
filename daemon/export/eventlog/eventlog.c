/* A GHC eventlog with a counter or tracepoint record for each sample: on its own, or spliced into a Haskell
 * program's log. Splicing keeps every byte of that log, where `ghc-events merge` would lose its GC figures
 * and leave the two clocks apart. */
#include <inttypes.h>

#include "base/time_text.h"
#include "export/eventlog/cost_centres.h"
#include "export/eventlog/ghc_activity.h"
#include "export/eventlog/ghc_log.h"
#include "export/format.h"

enum {
    /* ThreadScope draws a row for each capability. Threads beyond this many share rows. */
    CAPABILITIES_MAX = 32,
    /* The ids that GHC gives its two capability sets, and their types. */
    PROCESS_CAPSET = 0,
    CLOCK_CAPSET = 1,
    CAPSET_TYPE_PROCESS = 2,
    CAPSET_TYPE_CLOCK = 3,
};

struct eventlog {
    struct cursor *cursor;
    struct output *output;
    const struct buffer *program; /* the log to splice into, or NULL */
    struct ghc_log log;           /* what it holds; its tasks are joined by ours */
    bool creates_tasks;
    int64_t zero; /* on the samples' clock */
    written_flags thread_named;
    const struct stored_event *main_event; /* the one behind stacks and activity */
    struct cost_centres centres;
    struct ghc_activity activity[CAPABILITIES_MAX];
    uint64_t early_samples;
};

static void eventlog_free(struct eventlog *writer)
{
    ghc_log_free(&writer->log);
    vector_free(&writer->thread_named);
    cost_centres_free(&writer->centres);
}

static const struct stored_event *choose_main_event(const struct survey *survey)
{
    for (size_t i = 0; i < survey->event_count; i++)
        if (event_is_cpu_time(survey->events[i]))
            return survey->events[i];
    return survey->events[0];
}

static int align_clocks(struct eventlog *writer, const char *comm, struct error *error)
{
    const struct survey *survey = cursor_survey(writer->cursor);
    const struct ghc_log *log = &writer->log;

    if (!survey->has_wall_clock || !log->has_wall_clock) {
        cursor_note(writer->cursor,
                    "the %s has no wall clock, so the program is taken to start at the first sample%s%s",
                    log->has_wall_clock ? "recording" : "program's eventlog",
                    comm ? " of " : "; name the program with --comm if others were sampled",
                    comm ? comm : "");
        return 0;
    }

    int64_t end = log->wall_zero + log->last_time;
    if (survey->last_time < log->wall_zero || survey->first_time > end)
        return error_set(error, -ENODATA,
                         "the eventlog is of another run: it covers %s to %s, and the samples %s to %s",
                         format_time(log->wall_zero).text, format_time(end).text,
                         format_time(survey->first_time).text, format_time(survey->last_time).text);
    if (survey->last_time - SECOND > end)
        cursor_note(writer->cursor,
                    "the samples go on for %s after the program's log; --until %s leaves those out",
                    format_duration(survey->last_time - end).text, format_time_exact(end).text);
    writer->zero = log->wall_zero;
    return 0;
}

static int check_program(struct eventlog *writer, bool stacks, struct buffer *types, struct error *error)
{
    int r = ghc_log_parse(writer->program->data, writer->program->size, &writer->log, error);
    if (r < 0)
        return r;
    if (writer->log.has_perf_events)
        return error_set(error, -EBADMSG, "it already has perf events; use the log that the program wrote");
    if (writer->log.has_cost_centres && stacks)
        return error_set(error, -EINVAL, "it has cost centres of its own; leave out --stacks");
    return ghc_declare_events(&writer->log, types, error);
}

static int copy_program(struct eventlog *writer, size_t start, size_t end, struct error *error)
{
    return output_copy(writer->output, writer->program->data + start, end - start, error);
}

static int begin_spliced(struct eventlog *writer, const param_list *params, struct error *error)
{
    CLEANUP(buffer_free) struct buffer types = {0};

    int r = check_program(writer, params_flag(params, "stacks"), &types, error);
    if (r < 0) {
        error_prefix(error, "cannot merge into the program's eventlog");
        return r;
    }
    r = align_clocks(writer, params_get(params, "comm"), error);
    if (r < 0)
        return r;

    /* Only the threaded runtime logs its tasks. */
    writer->creates_tasks = writer->log.tasks.count == 0;
    r = copy_program(writer, 0, writer->log.types_end, error);
    if (r < 0)
        return r;
    buffer_add(&writer->output->buffer, types.data, types.size);
    return copy_program(writer, writer->log.types_end, writer->log.events_end, error);
}

static int begin_alone(struct eventlog *writer, struct error *error)
{
    const struct survey *survey = cursor_survey(writer->cursor);
    struct buffer *buffer = &writer->output->buffer;

    writer->creates_tasks = true;
    buffer_add_text(buffer, "hdrbhetb");
    int r = ghc_declare_events(&writer->log, buffer, error);
    if (r < 0)
        return r;
    buffer_add_text(buffer, "hetehdredatb");

    GHC_ADD(buffer, GHC_CAPSET_CREATE, 0, {PROCESS_CAPSET, 4}, {CAPSET_TYPE_PROCESS, 2});
    GHC_ADD(buffer, GHC_CAPSET_CREATE, 0, {CLOCK_CAPSET, 4}, {CAPSET_TYPE_CLOCK, 2});
    if (survey->has_wall_clock)
        GHC_ADD(buffer, GHC_WALL_CLOCK, 0, {CLOCK_CAPSET, 4}, {(uint64_t)(writer->zero / SECOND), 8},
                {(uint64_t)(writer->zero % SECOND), 4});

    size_t payload = ghc_begin(buffer, GHC_PROGRAM_ARGUMENTS, 0);
    buffer_add_big_endian(buffer, PROCESS_CAPSET, 4);
    ghc_add_text(buffer, survey->title);
    buffer_add_byte(buffer, '\0');
    ghc_end(buffer, payload);
    return 0;
}

static void write_event_names(struct eventlog *writer)
{
    const struct survey *survey = cursor_survey(writer->cursor);
    struct buffer *buffer = &writer->output->buffer;

    for (size_t i = 0; i < survey->event_count; i++) {
        size_t payload = ghc_begin(buffer, GHC_PERF_NAME, 0);

        buffer_add_big_endian(buffer, survey->events[i]->id, 4);
        ghc_add_text(buffer, survey->events[i]->name);
        ghc_end(buffer, payload);
    }
}

/* ThreadScope draws a sample only if a task ties its thread to a capability. */
static void create_task(struct eventlog *writer, uint32_t tid)
{
    struct buffer *buffer = &writer->output->buffer;
    size_t task = writer->log.tasks.count, capability = writer->program ? 0 : task % CAPABILITIES_MAX;

    if (!writer->program && task < CAPABILITIES_MAX) {
        writer->activity[capability].capability = (uint32_t)capability;
        GHC_ADD(buffer, GHC_CAPABILITY_CREATE, 0, {capability, 2});
        GHC_ADD(buffer, GHC_CAPSET_ASSIGN, 0, {PROCESS_CAPSET, 4}, {capability, 2});
        GHC_ADD(buffer, GHC_CAPSET_ASSIGN, 0, {CLOCK_CAPSET, 4}, {capability, 2});
    }
    GHC_ADD(buffer, GHC_TASK_CREATE, 0, {task + 1, 8}, {capability, 2}, {tid, 8});
    if (!writer->program)
        ghc_activity_create_thread(&writer->activity[capability], tid, buffer);
    hash_map_put(&writer->log.tasks, tid)->number = capability;
}

static uint32_t capability_of(const struct eventlog *writer, uint32_t tid)
{
    const struct hash_entry *task = hash_map_find(&writer->log.tasks, tid);

    return task ? (uint32_t)task->number : 0;
}

/* No record names an OS thread, so a message does. A program's own messages are left to the program. */
static void introduce_thread(struct eventlog *writer, const struct stored_thread *thread, int64_t time)
{
    struct buffer *buffer = &writer->output->buffer;

    if (writer->creates_tasks && !hash_map_find(&writer->log.tasks, thread->tid))
        create_task(writer, thread->tid);
    if (writer->program)
        return;

    size_t payload = ghc_begin(buffer, GHC_USER_MESSAGE, time);
    buffer_printf(buffer, "HEC %" PRIu32 " shows OS thread %" PRIu32 " of process %" PRIu32 ": ",
                  capability_of(writer, thread->tid), thread->tid, thread->process->pid);
    ghc_add_text(buffer, thread->name);
    ghc_end(buffer, payload);
}

static int write_sample(struct eventlog *writer, const struct sample *sample, struct error *error)
{
    struct buffer *buffer = &writer->output->buffer;
    uint32_t number = sample->event->id, tid = sample->thread->tid;
    int64_t time = sample->time - writer->zero;
    int r = 0;

    if (time < 0) {
        writer->early_samples += sample->count;
        return 0;
    }
    if (first_use(&writer->thread_named, sample->thread->id))
        introduce_thread(writer, sample->thread, time);

    uint32_t capability = capability_of(writer, tid);
    if (!writer->program && sample->event == writer->main_event && event_is_cpu_time(sample->event))
        ghc_activity_add(&writer->activity[capability], tid, time, sample->weight, buffer);

    for (uint64_t i = 0; r >= 0 && i < sample->count; i++) {
        if (sample->event->kind == EVENT_TRACEPOINT)
            GHC_ADD(buffer, GHC_PERF_TRACEPOINT, time, {number, 4}, {tid, 8});
        else
            GHC_ADD(buffer, GHC_PERF_COUNTER, time, {number, 4}, {tid, 8}, {sample_share(sample, i), 8});

        if (sample->event == writer->centres.event)
            cost_centres_write_stack(&writer->centres, writer->cursor, time, capability, buffer);
        r = output_drain(writer->output, error);
    }
    return r;
}

static int write_samples(struct eventlog *writer, struct error *error)
{
    const struct sample *sample;
    int r;

    while ((r = cursor_next(writer->cursor, &sample, error)) > 0) {
        r = write_sample(writer, sample, error);
        if (r < 0)
            return r;
    }
    for (size_t i = 0; i < CAPABILITIES_MAX; i++)
        ghc_activity_flush(&writer->activity[i], &writer->output->buffer);
    if (writer->early_samples > 0)
        cursor_note(writer->cursor, "samples left out because they precede the program's log: %" PRIu64,
                    writer->early_samples);
    return r;
}

static int eventlog_write(const struct export_request *request, struct error *error)
{
    CLEANUP(eventlog_free)
    struct eventlog writer = {
        .cursor = request->cursor,
        .output = request->output,
        .program = request->side_file,
        .zero = cursor_survey(request->cursor)->first_time,
        .main_event = choose_main_event(cursor_survey(request->cursor)),
    };

    if (params_get(request->params, "merge") && !writer.program)
        return error_set(
            error, -EINVAL,
            "there is nothing to merge into: the program's eventlog is empty, or is not the request's body");

    int r = writer.program ? begin_spliced(&writer, request->params, error) : begin_alone(&writer, error);
    if (r < 0)
        return r;
    write_event_names(&writer);
    if (params_flag(request->params, "stacks")) {
        r = cost_centres_define(&writer.centres, writer.main_event, writer.cursor, writer.output, error);
        if (r < 0)
            return r;
    }
    r = write_samples(&writer, error);
    if (r < 0)
        return r;
    buffer_add_big_endian(&writer.output->buffer, GHC_END, 2);
    return 0;
}

const struct format eventlog_format = {
    .name = "eventlog",
    .content_type = "application/octet-stream",
    .options = (const char *const[]){"merge", "stacks", NULL},
    .needs_times = true,
    .write = eventlog_write,
};
