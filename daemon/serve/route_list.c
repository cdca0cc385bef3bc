/* /v1/list: what a selection holds, as a JSON array. Unlike events are never summed, so a process, a binary
 * and so on has a row for each of its events. */
#include "base/intern.h"
#include "base/text.h"
#include "query/analyze/grouping.h"
#include "query/store_summary.h"
#include "serve/json.h"
#include "serve/route.h"

struct row {
    uint32_t order; /* of first appearance */
    const void *subject;
    const char *label; /* the key, if subject is a label's value */
    const struct stored_event *event;
    uint64_t samples;
    int64_t first_time, last_time;
};

struct tally {
    struct cursor *cursor;
    const struct listing *listing;
    const struct sample *sample;
    struct key_table keys; /* the event and the subject, numbering the rows */
    VECTOR(struct row) rows;
};

struct listing {
    const char *name;
    unsigned detail; /* enum detail */
    int (*write)(struct query *query, const struct listing *listing, struct error *error);

    /* For write_tally(): counts the sample towards its rows; and gives a row's keys. */
    void (*count)(struct tally *tally);
    json_t *(*describe)(const struct row *row);
    enum grouping_kind by; /* for count_name() */
};

/* Completes a row and writes it on a line of its own. */
static int write_row(struct query *query, size_t index, json_t *object, const struct row *row,
                     struct error *error)
{
    if (row->event)
        json_object_set_new(object, "event", json_text(row->event->name));
    json_object_set_new(object, "samples", json_count(row->samples));
    json_object_set_new(object, "first", json_time(row->first_time));
    json_object_set_new(object, "last", json_time(row->last_time));
    buffer_add_text(&query->output.buffer, index > 0 ? ",\n  " : "\n  ");
    return json_write(object, 0, &query->output, error);
}

/* The two numbers identify the subject. Texts can be among them, as equal ones have one address. */
static struct row *count_subject(struct tally *tally, uint64_t first, uint64_t second, const void *subject)
{
    const struct sample *sample = tally->sample;
    bool added;
    uint32_t id = key_table_intern(&tally->keys, (uint64_t[]){sample->event->id, first, second}, &added);
    struct row *row = vector_at(&tally->rows, id - 1);

    if (added)
        *row = (struct row){
            .order = id, .event = sample->event, .first_time = sample->time, .last_time = sample->time};
    row->subject = subject;
    row->samples += sample->count;
    row->first_time = MIN(row->first_time, sample->time);
    row->last_time = MAX(row->last_time, sample->time);
    return row;
}

static void count_process(struct tally *tally)
{
    count_subject(tally, tally->sample->thread->process->id, 0, tally->sample->thread);
}

/* A process is shown with the labels of the thread that had its last sample. */
static json_t *describe_process(const struct row *row)
{
    const struct stored_thread *thread = row->subject;
    const struct stored_process *process = thread->process;
    json_t *object = json_object(), *labels = json_object();

    VECTOR_FOREACH(label, &thread->labels->others)
        json_object_set_new(labels, label->name, json_text(label->value));
    json_object_set_new(object, "pid", json_count(process->pid));
    json_object_set_new(object, "parent_pid", json_count(process->parent_pid));
    json_object_set_new(object, "comm", json_text(process->name));
    json_object_set_new(object, "executable", json_text(process->executable));
    json_object_set_new(object, "command_line", json_text(process->command_line));
    json_object_set_new(object, "host", json_text(process->host));
    json_object_set_new(object, "cgroup", json_text(thread->labels->cgroup));
    json_object_set_new(object, "unit", json_text(thread->labels->unit));
    json_object_set_new(object, "container", json_text(thread->labels->container));
    json_object_set_new(object, "labels", labels);
    return object;
}

/* Where threads have no ids, as in the fleet store, they go by their names. */
static void count_thread(struct tally *tally)
{
    const struct stored_thread *thread = tally->sample->thread;

    count_subject(tally, (uint64_t)thread->process->id << 32 | thread->tid,
                  thread->tid > 0 ? 0 : (uintptr_t)thread->name, thread);
}

static json_t *describe_thread(const struct row *row)
{
    const struct stored_thread *thread = row->subject;
    json_t *object = json_pack("{s:o, s:o}", "tid", json_tid(thread), "name", json_text(thread->name));

    json_object_update_new(object, describe_process(row));
    return object;
}

static void count_binary(struct tally *tally)
{
    const struct stored_binary *binary = cursor_leaf(tally->cursor)->binary;

    count_subject(tally, binary->id, 0, binary);
}

static json_t *describe_binary(const struct row *row)
{
    const struct stored_binary *binary = row->subject;

    return json_pack("{s:o, s:o, s:o}", "name", json_text(binary->name), "path", json_text(binary->path),
                     "build_id", json_text(binary->build_id));
}

static void count_name(struct tally *tally)
{
    const char *name =
        grouping_name_thread((struct grouping){.kind = tally->listing->by}, tally->sample->thread);

    count_subject(tally, *name ? (uintptr_t)name : 0, 0, name);
}

static json_t *describe_name(const struct row *row)
{
    return json_pack("{s:o}", "name", json_text(row->subject));
}

static void count_labels(struct tally *tally)
{
    const struct stored_thread *thread = tally->sample->thread;
    const char *host = thread->process->host;

    if (*host)
        count_subject(tally, 0, (uintptr_t)host, host)->label = "host";
    VECTOR_FOREACH(label, &thread->labels->others)
        count_subject(tally, (uintptr_t)label->name, (uintptr_t)label->value, label->value)->label =
            label->name;
}

static json_t *describe_label(const struct row *row)
{
    AUTO_FREE char *name = xasprintf("%s=%s", row->label, (const char *)row->subject);

    return json_pack("{s:o, s:o, s:o}", "name", json_text(name), "key", json_text(row->label), "value",
                     json_text(row->subject));
}

static void tally_free(struct tally *tally)
{
    key_table_free(&tally->keys);
    vector_free(&tally->rows);
}

/* The busiest event first, and within it the busiest subject. */
static int compare_rows(const void *a, const void *b)
{
    const struct row *first = a, *second = b;

    if (first->event->samples != second->event->samples)
        return COMPARE(second->event->samples, first->event->samples);
    if (first->event != second->event)
        return COMPARE(first->event->id, second->event->id);
    if (first->samples != second->samples)
        return COMPARE(second->samples, first->samples);
    return COMPARE(first->order, second->order);
}

static int write_tally(struct query *query, const struct listing *listing, struct error *error)
{
    CLEANUP(tally_free) struct tally tally = {.keys = KEY_TABLE(3), .listing = listing};
    int r = query_open_cursor(query, (struct needs){.detail = listing->detail}, error);

    if (r < 0)
        return r;
    tally.cursor = query->cursor;
    cursor_flatten_heap(query->cursor);
    while ((r = cursor_next(query->cursor, &tally.sample, error)) > 0)
        listing->count(&tally);
    vector_sort(&tally.rows, compare_rows);
    for (size_t i = 0; i < tally.rows.count && r >= 0; i++)
        r = write_row(query, i, listing->describe(&tally.rows.items[i]), &tally.rows.items[i], error);
    return r;
}

static int write_events(struct query *query, const struct listing *listing, struct error *error)
{
    int r = query_open_cursor(query, (struct needs){.detail = listing->detail}, error);

    if (r < 0)
        return r;
    const struct survey *survey = cursor_survey(query->cursor);
    for (size_t i = 0; i < survey->event_count && r >= 0; i++) {
        const struct stored_event *event = survey->events[i];
        struct row row = {
            .samples = event->samples, .first_time = event->first_time, .last_time = event->last_time};
        json_t *object = json_pack("{s:o, s:o, s:s}", "name", json_text(event->name), "weight",
                                   json_count(event->weight), "weight_unit", event_unit_name(event->unit));

        r = write_row(query, i, object, &row, error);
    }
    return r;
}

/* Whether the selection can take a part of a run. */
static bool divides_runs(const param_list *params)
{
    VECTOR_FOREACH(param, params)
        if (selection_has_param(param->name) && !text_equal(param->name, "run") &&
            !text_equal(param->name, "all"))
            return true;
    return false;
}

/* Fails with -ENODATA if the selection has nothing of this run. */
static int measure_run(struct query *query, const struct run_summary *run, struct row *ret,
                       struct error *error)
{
    CLEANUP(cursor_closep) struct cursor *cursor = NULL;
    struct cursor_limits limits = query_limits(query);
    struct selection selection = query->selection;

    *ret = (struct row){.samples = run->samples, .first_time = run->first_time, .last_time = run->last_time};
    if (selection.run != 0 && selection.run != run->run)
        return -ENODATA;
    if (!divides_runs(&query->params))
        return 0;

    selection.run = run->run;
    int r = cursor_open(query->service->catalog, &selection, (struct needs){0}, &limits, &cursor, error);
    if (r < 0)
        return r;
    const struct survey *survey = cursor_survey(cursor);
    *ret = (struct row){
        .samples = survey->samples, .first_time = survey->first_time, .last_time = survey->last_time};
    return 0;
}

/* Every run by default, since the usual default, the last run, would make a poor list. */
static int write_runs(struct query *query, const struct listing *listing, struct error *error)
{
    CLEANUP(store_summary_free) struct store_summary summary = {0};
    size_t written = 0;

    (void)listing;
    if (query->selection.fleet)
        return error_set(error, -EINVAL, "the fleet store has no runs; leave out --fleet");

    int r = store_summarize(query->service->catalog, &summary, error);
    if (r < 0)
        return r;
    VECTOR_FOREACH(warning, &summary.warnings)
        query_note(query, *warning);
    VECTOR_FOREACH(run, &summary.runs) {
        struct row row;

        r = measure_run(query, run, &row, error);
        if (r >= 0)
            r = write_row(
                query, written++,
                json_pack("{s:o, s:o}", "run", json_count(run->run), "title", json_text(run->title)), &row,
                error);
        if (r < 0 && r != -ENODATA)
            return r;
    }
    if (written > 0)
        return 0;
    if (summary.runs.count == 0)
        return error_set(error, -ENODATA,
                         "the store has no runs, which `perfconvctl record` makes; it holds %ju samples",
                         (uintmax_t)summary.samples);
    return error_set(error, -ENODATA, "no run matches; the store holds runs %u to %u",
                     summary.runs.items[0].run, summary.runs.items[summary.runs.count - 1].run);
}

static const struct listing listings[] = {
    {"runs", .write = write_runs},
    {"processes", DETAIL_PROCESSES | DETAIL_LABELS, write_tally, count_process, .describe = describe_process},
    {"threads", DETAIL_PROCESSES | DETAIL_LABELS | DETAIL_THREAD_NAMES, write_tally, count_thread,
     .describe = describe_thread},
    {"events", .write = write_events},
    {"binaries", DETAIL_STACKS, write_tally, count_binary, .describe = describe_binary},
    {"units", DETAIL_UNITS, write_tally, count_name, describe_name, BY_UNIT},
    {"containers", DETAIL_CONTAINERS, write_tally, count_name, describe_name, BY_CONTAINER},
    {"hosts", DETAIL_HOSTS, write_tally, count_name, describe_name, BY_HOST},
    {"labels", DETAIL_HOSTS | DETAIL_LABELS, write_tally, count_labels, .describe = describe_label},
};

static int answer(struct query *query, struct error *error)
{
    const char *what = params_get(&query->params, "what");

    for (size_t i = 0; what && i < ARRAY_SIZE(listings); i++)
        if (text_equal(what, listings[i].name)) {
            buffer_add_byte(&query->output.buffer, '[');
            int r = listings[i].write(query, &listings[i], error);
            buffer_add_text(&query->output.buffer, "\n]\n");
            return r;
        }
    return error_set(error, -EINVAL,
                     "the parameter 'what' must be runs, processes, threads, events, binaries, units, "
                     "containers, hosts or labels");
}

const struct route route_list = {
    .path = "/v1/list",
    .params = (const char *const[]){"what", NULL},
    .takes_selection = true,
    .answer = answer,
};
