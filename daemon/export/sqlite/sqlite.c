/* The selection as the plain tables of schema/export.sql. Rows keep the ids that the cursor gave their
 * objects, and each is written when a sample first needs it. */
#include "base/embed.h"
#include "base/intern.h"
#include "export/format.h"
#include "export/sqlite/scratch_database.h"
#include "query/call_tree.h"

EMBED_TEXT(export_schema, "schema/export.sql");

struct tables {
    struct scratch_database *database;
    struct key_table processes;                 /* pairs of a process and its labels */
    written_flags threads, binaries, functions; /* which have been written, by id */
    struct call_tree stacks;
    u64_vector innermost; /* for each of its nodes, the id of a frame */
    uint64_t frame_count;
};

static void tables_free(struct tables *tables)
{
    scratch_database_destroy(tables->database);
    key_table_free(&tables->processes);
    vector_free(&tables->threads);
    vector_free(&tables->binaries);
    vector_free(&tables->functions);
    call_tree_free(&tables->stacks);
    vector_free(&tables->innermost);
}

static void add_events(struct tables *tables, const struct survey *survey)
{
    for (size_t i = 0; i < survey->event_count; i++) {
        const struct stored_event *event = survey->events[i];

        INSERT_ROW(tables->database, "events", field_number(event->id),
                   field_text(*event->name ? event->name : "[unknown]"),
                   field_text(event_unit_name(event->unit)));
    }
}

/* Labels are columns of a process here, so it has a row for each set of them that its threads have. */
static uint32_t add_process(struct tables *tables, const struct stored_process *process,
                            const struct stored_labels *labels)
{
    bool added;
    uint32_t id = pair_intern(&tables->processes, process->id, labels->id, &added);

    if (!added)
        return id;
    INSERT_ROW(tables->database, "processes", field_number(id), field_nonzero(process->pid),
               field_nonzero(process->parent_pid), field_text(process->name), field_text(process->executable),
               field_text(process->command_line), field_text(process->host), field_text(labels->cgroup),
               field_text(labels->unit), field_text(labels->container));
    VECTOR_FOREACH(label, &labels->others)
        INSERT_ROW(tables->database, "labels", field_number(id), field_text(label->name),
                   field_text(label->value));
    return id;
}

static void add_thread(struct tables *tables, const struct stored_thread *thread)
{
    if (!first_use(&tables->threads, thread->id))
        return;

    uint32_t process = add_process(tables, thread->process, thread->labels);
    INSERT_ROW(tables->database, "threads", field_number(thread->id), field_number(process),
               field_nonzero(thread->tid), field_text(thread->name));
}

static void add_binary(struct tables *tables, const struct stored_binary *binary)
{
    static const char *const kinds[] = {
        [ADDRESS_VIRTUAL] = "elf",
        [ADDRESS_FILE_OFFSET] = "file-offset",
        [ADDRESS_RUN_TIME] = "run-time",
        [ADDRESS_KERNEL] = "kernel-offset",
    };

    if (first_use(&tables->binaries, binary->id))
        INSERT_ROW(tables->database, "binaries", field_number(binary->id), field_text(binary->name),
                   field_text(binary->path), field_text(binary->build_id),
                   field_text(kinds[binary->address_kind]));
}

static void add_function(struct tables *tables, const struct function *function)
{
    if (!first_use(&tables->functions, function->id))
        return;
    add_binary(tables, function->binary);
    INSERT_ROW(tables->database, "functions", field_number(function->id), field_number(function->binary->id),
               field_text(function->name), field_text(function->named ? function->linkage_name : NULL),
               field_text(function->file), field_nonzero(function->line), field_nonzero(function->start),
               field_nonzero(function->size), field_text(code_kind_name(function->kind)),
               field_text(function->full_name));
}

/* An inlined function is a frame of its own, which spares every query a join. */
static void add_frames(struct tables *tables, uint32_t node)
{
    const struct location *location = call_tree_location(&tables->stacks, node);
    uint64_t frame = tables->innermost.items[call_tree_parent(&tables->stacks, node)];

    for (size_t i = location->line_count; i-- > 0; frame = tables->frame_count) {
        const struct source_line *line = &location->lines[i];

        add_function(tables, line->function);
        INSERT_ROW(tables->database, "frames", field_number(++tables->frame_count), field_nonzero(frame),
                   field_number(line->function->id),
                   field_number_if(location->binary->address_kind != ADDRESS_NONE, location->address),
                   field_text(line->file), field_nonzero(line->line),
                   field_number(i + 1 < location->line_count));
    }
    vector_push(&tables->innermost, frame);
}

static void add_sample(struct tables *tables, struct cursor *cursor, const struct sample *sample)
{
    static const char *const actions[] = {[SAMPLE_FREED] = "freed", [SAMPLE_CARRIED] = "carried"};
    uint32_t node = call_tree_add(&tables->stacks, cursor);

    while (tables->innermost.count <= node)
        add_frames(tables, (uint32_t)tables->innermost.count);
    add_thread(tables, sample->thread);
    INSERT_ROW(tables->database, "samples", (struct field){.type = FIELD_NULL},
               field_number_if(cursor_survey(cursor)->has_times, (uint64_t)sample->time),
               field_number(sample->event->id), field_number(sample->thread->id),
               field_number_if(sample->cpu != CPU_UNKNOWN, sample->cpu),
               field_number(tables->innermost.items[node]), field_number(sample_multiplicity(sample)),
               field_number(sample->weight), field_text(actions[sample->action]),
               field_number_if(sample->event->kind == EVENT_HEAP, sample->block));
}

static int sqlite_write(const struct export_request *request, struct error *error)
{
    CLEANUP(tables_free) struct tables tables = {.processes = KEY_TABLE(1)};
    const struct sample *sample;
    int r = scratch_database_create(export_schema, &tables.database, error);

    if (r < 0)
        return r;
    vector_push(&tables.innermost, 0);
    add_events(&tables, cursor_survey(request->cursor));
    while (r >= 0 && (r = cursor_next(request->cursor, &sample, error)) > 0) {
        add_sample(&tables, request->cursor, sample);
        r = scratch_database_check(tables.database, error);
    }
    return r < 0 ? r : scratch_database_send(tables.database, request->output, error);
}

const struct format sqlite_format = {
    .name = "sqlite",
    .content_type = "application/octet-stream",
    .shows_heap = true,
    .write = sqlite_write,
};
