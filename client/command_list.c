/* perfconvctl list. */
#include "client/display.h"
#include "client/request_options.h"
#include "client/source.h"

#define LISTS "runs|processes|threads|events|binaries|units|containers|hosts|labels"

// clang-format off
#define TEXT(title, key) {title, key, CELL_TEXT}
#define NUMBER(title, key) {title, key, CELL_NUMBER}
#define SAMPLES NUMBER("SAMPLES", "samples")
#define EVENT TEXT("EVENT", "event")
#define TIMES {"FIRST", "first", CELL_TIME}, {"LAST", "last", CELL_TIME}

static const struct listing {
    const char *name;
    struct column columns[8];
} listings[] = {
    {"runs", {NUMBER("RUN", "run"), SAMPLES, TIMES, TEXT("TITLE", "title")}},
    {"processes", {NUMBER("PID", "pid"), SAMPLES, EVENT, TEXT("COMM", "comm"), TEXT("COMMAND", "command_line")}},
    {"threads", {NUMBER("PID", "pid"), NUMBER("TID", "tid"), SAMPLES, EVENT, TEXT("COMM", "comm"), TEXT("THREAD", "name")}},
    {"events", {TEXT("EVENT", "name"), SAMPLES, NUMBER("WEIGHT", "weight"), TEXT("OF", "weight_unit"), TIMES}},
    {"binaries", {SAMPLES, EVENT, TEXT("PATH", "path")}},
    {"units", {SAMPLES, EVENT, TIMES, TEXT("UNIT", "name")}},
    {"containers", {SAMPLES, EVENT, TIMES, TEXT("CONTAINER", "name")}},
    {"hosts", {SAMPLES, EVENT, TIMES, TEXT("HOST", "name")}},
    {"labels", {SAMPLES, EVENT, TIMES, TEXT("LABEL", "name")}},
};
// clang-format on

static const struct option_spec options[] = {
    {"json", .help = "print a JSON array, which has more than the table"},
    {0},
};

static int find_listing(const char *name, const struct listing **ret, struct error *error)
{
    if (!name)
        return error_set(error, -EINVAL, "say what to list: " LISTS);
    for (size_t i = 0; i < ARRAY_SIZE(listings); i++)
        if (text_equal(listings[i].name, name)) {
            *ret = &listings[i];
            return 0;
        }
    return error_set(error, -EINVAL, "cannot list '%s'; choose from " LISTS, name);
}

static int run(const struct arguments *arguments, struct error *error)
{
    CLEANUP(source_close) struct source source = SOURCE_EMPTY;
    CLEANUP(request_free) struct request request = {.path = "/v1/list"};
    json_auto_t *rows = NULL;
    const struct listing *listing;
    int r = find_listing(arguments->operands.items[0], &listing, error);

    if (r < 0)
        return r;
    params_add(&request.params, "what", listing->name);
    r = request_add_options(&request, arguments, error);
    if (r >= 0)
        r = source_open(&source, arguments, error);
    if (r >= 0)
        r = source_get_json(&source, &request, true, &rows, error);
    if (r < 0)
        return r;

    if (params_flag(&arguments->options, "json"))
        display_json(rows);
    else
        display_table(rows, listing->columns);
    return 0;
}

const struct command command_list = {
    .name = "list",
    .synopsis = LISTS " [--json] [SELECTION]",
    .summary = "List the runs, processes, threads, labels and so on that have samples",
    .details = "A binary counts the samples whose leaf frame is in it. Runs are all listed by default.\n",
    .options = options,
    .takes_selection = true,
    .most_operands = 1,
    .run = run,
};
