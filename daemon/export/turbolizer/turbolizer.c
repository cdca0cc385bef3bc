/* V8's --trace-turbo file with one key added for Turbolizer:
 *
 *     "eventCounts": {"cpu-clock": {"0x7f20e8005d14": 460}}
 *
 * Turbolizer compares addresses as text, and refuses a file in which an event has none. */
#include <inttypes.h>
#include <math.h>

#include "base/hash_map.h"
#include "base/intern.h"
#include "base/text.h"
#include "export/format.h"
#include "export/json_text.h"
#include "export/turbolizer/turbo_json.h"

struct tally {
    uint64_t samples, weight;
};

struct process_tally {
    const struct stored_process *process;
    uint64_t matched;
    uint64_t astray; /* within the code, but not at the start of an instruction */
};

struct event_column {
    const struct stored_event *event;
    struct tally total;
    struct hash_map counts; /* by instruction */
    uint64_t sum;           /* of counts */
};

struct turbolizer {
    struct turbo_json json;
    VECTOR(struct process_tally) processes; /* by id */
    struct key_table keys;                  /* process, event, instruction */
    VECTOR(struct tally) tallies;           /* by key */
    VECTOR(struct event_column) columns;    /* by the event's id */
};

static void turbolizer_free(struct turbolizer *turbolizer)
{
    turbo_json_free(&turbolizer->json);
    vector_free(&turbolizer->processes);
    key_table_free(&turbolizer->keys);
    vector_free(&turbolizer->tallies);
    VECTOR_FOREACH(column, &turbolizer->columns)
        hash_map_free(&column->counts);
    vector_free(&turbolizer->columns);
}

static void add_sample(struct turbolizer *turbolizer, const struct sample *sample, uint64_t address)
{
    const struct turbo_json *json = &turbolizer->json;
    size_t index = VECTOR_PARTITION(&json->instructions, instruction, instruction->address < address);

    if (index == json->instructions.count || address < json->instructions.items[0].address)
        return;

    struct process_tally *process = vector_at(&turbolizer->processes, sample->thread->process->id);
    process->process = sample->thread->process;
    if (json->instructions.items[index].address != address) {
        process->astray += sample->count;
        return;
    }
    uint64_t key[] = {process->process->id, sample->event->id, index};
    struct tally *tally = vector_at(&turbolizer->tallies, key_table_intern(&turbolizer->keys, key, NULL));
    tally->samples += sample->count;
    tally->weight += sample->weight;
    process->matched += sample->count;
    vector_at(&turbolizer->columns, sample->event->id)->event = sample->event;
}

static int read_samples(struct turbolizer *turbolizer, struct cursor *cursor, struct error *error)
{
    const struct sample *sample;
    bool has_addresses = false;
    int r;

    while ((r = cursor_next(cursor, &sample, error)) > 0) {
        const struct location *leaf = cursor_leaf(cursor);

        has_addresses |= leaf->binary->address_kind != ADDRESS_NONE;
        if (leaf->binary->address_kind == ADDRESS_RUN_TIME && sample->action == SAMPLE_TAKEN)
            add_sample(turbolizer, sample, leaf->address);
    }
    if (r == 0 && !has_addresses)
        return error_set(error, -ENODATA,
                         "the turbolizer format needs the address of each sample, and these have none; "
                         "give perf script -F the ip field");
    return r;
}

/* The file does not say whose code it is, and another process may have code at the same addresses. */
static const struct process_tally *choose_process(const struct turbolizer *turbolizer, struct cursor *cursor)
{
    const struct process_tally *best = NULL;
    uint64_t all = 0;

    VECTOR_FOREACH(process, &turbolizer->processes) {
        if (process->matched > (best ? best->matched : 0))
            best = process;
        all += process->matched;
    }
    if (!best)
        return NULL;
    cursor_note(cursor, "%" PRIu64 " samples of process %" PRIu32 " lie on this code's instructions",
                best->matched, best->process->pid);
    if (all > best->matched)
        cursor_note(cursor,
                    "left out %" PRIu64 " samples of other processes at these addresses (choose with --pid)",
                    all - best->matched);
    if (best->astray > 0)
        cursor_note(cursor,
                    "warning: left out %" PRIu64 " samples between its instructions, so other code had these "
                    "addresses too; narrow the time with --since and --until",
                    best->astray);
    return best;
}

/* In samples of the average period: the plain count where the period is fixed, and a fair one where the
 * kernel varied it. */
static uint64_t weighed_count(const struct tally *tally, const struct tally *total)
{
    if (total->weight == 0)
        return tally->samples;

    double count = round((double)tally->weight / (double)total->weight * (double)total->samples);
    return count < 1 ? 1 : count >= (double)total->samples ? total->samples : (uint64_t)count;
}

static void fill_columns(struct turbolizer *turbolizer, uint32_t process)
{
    for (uint32_t id = 1; id <= turbolizer->keys.count; id++) {
        const uint64_t *key = key_table_key(&turbolizer->keys, id);
        struct tally *total = &turbolizer->columns.items[key[1]].total;

        if (key[0] == process) {
            total->samples += turbolizer->tallies.items[id].samples;
            total->weight += turbolizer->tallies.items[id].weight;
        }
    }
    for (uint32_t id = 1; id <= turbolizer->keys.count; id++) {
        const uint64_t *key = key_table_key(&turbolizer->keys, id);
        struct event_column *column = &turbolizer->columns.items[key[1]];

        if (key[0] == process) {
            uint64_t count = weighed_count(&turbolizer->tallies.items[id], &column->total);

            hash_map_put(&column->counts, key[2])->number = count;
            column->sum += count;
        }
    }
}

static void add_event_counts(const struct turbolizer *turbolizer, const struct event_column *column,
                             struct buffer *text)
{
    const char *separator = "";

    json_add_string(text, column->event->name);
    buffer_add_text(text, ":{");
    for (size_t i = 0; i < turbolizer->json.instructions.count; i++) {
        const struct hash_entry *count = hash_map_find(&column->counts, i);

        if (!count)
            continue;
        buffer_printf(text, "%s\"0x%" PRIx64 "\":%" PRIu64, separator,
                      turbolizer->json.instructions.items[i].address, count->number);
        separator = ",";
    }
    buffer_add_byte(text, '}');
}

static int write_json(const struct turbolizer *turbolizer, const struct buffer *file, struct output *output,
                      struct error *error)
{
    const struct turbo_json *json = &turbolizer->json;
    const char *separator = "{";
    int r = output_copy(output, file->data, json->counts_start, error);

    if (r < 0)
        return r;
    if (json->counts_start == json->counts_end)
        buffer_add_text(&output->buffer, ",\"eventCounts\":");
    VECTOR_FOREACH(column, &turbolizer->columns) {
        if (column->sum == 0)
            continue;
        buffer_add_text(&output->buffer, separator);
        add_event_counts(turbolizer, column, &output->buffer);
        separator = ",";
    }
    buffer_add_byte(&output->buffer, '}');
    return output_copy(output, file->data + json->counts_end, file->size - json->counts_end, error);
}

static int column_width(const struct event_column *column)
{
    return (int)MAX(strlen(column->event->name), strlen("12345678 100.0%"));
}

/* instruction is SIZE_MAX for a line that has none. */
static void add_margin(const struct turbolizer *turbolizer, size_t instruction, struct buffer *text)
{
    VECTOR_FOREACH(column, &turbolizer->columns) {
        const struct hash_entry *count = hash_map_find(&column->counts, instruction);

        if (count)
            buffer_printf(text, "%*" PRIu64 " %5.1f%%  ", column_width(column) - 7, count->number,
                          100 * (double)count->number / (double)column->sum);
        else if (column->sum > 0)
            buffer_printf(text, "%*s  ", column_width(column), "");
    }
}

/* From the first instruction to the last, with the comments between them. */
static int write_listing(const struct turbolizer *turbolizer, struct output *output, struct error *error)
{
    const struct turbo_json *json = &turbolizer->json;
    const char *listing = (const char *)json->listing.data;
    size_t next = 0;
    int r = 0;

    VECTOR_FOREACH(column, &turbolizer->columns)
        if (column->sum > 0)
            buffer_printf(&output->buffer, "%*s  ", column_width(column), column->event->name);
    buffer_add_text(&output->buffer, "instruction\n");

    for (size_t start = json->instructions.items[0].line; next < json->instructions.count && r >= 0;) {
        AUTO_FREE char *line = xstrndup(listing + start, strcspn(listing + start, "\n"));

        add_margin(turbolizer, start == json->instructions.items[next].line ? next++ : SIZE_MAX,
                   &output->buffer);
        start += strlen(line) + 1;
        text_make_printable(line);
        buffer_printf(&output->buffer, "%s\n", line);
        r = output_drain(output, error);
    }
    return r;
}

static int turbolizer_write(const struct export_request *request, struct error *error)
{
    CLEANUP(turbolizer_free) struct turbolizer turbolizer = {.keys = KEY_TABLE(3)};
    const struct buffer *file = request->side_file;

    if (!file)
        return error_set(
            error, -EINVAL,
            "the turbolizer format needs --turbo-json FILE, a turbo-*.json from node --trace-turbo");
    int r = turbo_json_parse(file->data, file->size, &turbolizer.json, error);
    if (r >= 0)
        r = read_samples(&turbolizer, request->cursor, error);
    if (r < 0)
        return r;

    const struct process_tally *process = choose_process(&turbolizer, request->cursor);
    if (!process)
        return error_set(
            error, -ENODATA,
            "no sample lies in the code at 0x%" PRIx64 " that the --turbo-json file describes; it must "
            "come from the recorded run, and V8 writes one for each time it optimizes a function",
            turbolizer.json.instructions.items[0].address);
    fill_columns(&turbolizer, process->process->id);
    if (params_flag(request->params, "annotate"))
        return write_listing(&turbolizer, request->output, error);
    return write_json(&turbolizer, file, request->output, error);
}

const struct format turbolizer_format = {
    .name = "turbolizer",
    .content_type = "text/plain; charset=utf-8", /* JSON, or the listing */
    .options = (const char *const[]){"turbo-json", "annotate", NULL},
    .of_instructions = true,
    .write = turbolizer_write,
};
