/* perfconvctl diff. */
#include <math.h>
#include <stdio.h>

#include "base/log.h"
#include "client/base_selection.h"
#include "client/command_export.h"
#include "client/cost_text.h"
#include "client/display.h"
#include "client/request_options.h"
#include "client/source.h"
#include "client/subject_table.h"

#define DEFAULT_ROWS 100
#define LINES_BESIDE_ROWS 12
#define FEWEST_ROWS 5

/* A rise of less than this part of the whole base fails no gate, however large it is for its function. */
#define NEGLIGIBLE_PART 0.005
#define MOST_FAILURES_NAMED 10

/* A factor common to all functions gets a remark beyond this, as it may be the regression. */
#define REMARKABLE_SCALE 1.25

static const struct option_spec options[] = {
    {"base", "'SELECTION'", .help = "what to compare with, such as '--run 1'"},
    {"by", "WHAT", GROUPINGS_HELP, .kind = OPTION_SENT},
    {"per", "WHAT",
     "second  scale the base by the time sampled (default for times)\n"
     "work    scale it by what most functions changed by (default\n"
     "        for runs)\n"
     "run     compare plain totals (default for heap)",
     .kind = OPTION_SENT},
    {"drift", "PERCENT", "how much the machine's speed may vary (default: 50)", .kind = OPTION_SENT},
    {"fail-above", "PERCENT", .help = "exit with 1 if a function significantly rose by more"},
    {"limit", "N", .help = "rows to show, or 0 for all (default: what fits the\nterminal, else 100)"},
    {"json", .help = "print JSON"},
    {"format", "flamegraph", .help = "write a differential flame graph instead"},
    {"output", "FILE", "with --format: write here, not to stdout", .letter = 'o'},
    {0},
};

static bool has_verdict(const json_t *change, const char *verdict)
{
    return text_equal(json_text_of(change, "verdict"), verdict);
}

static bool is_significant(const json_t *change)
{
    return has_verdict(change, "higher") || has_verdict(change, "lower");
}

static struct short_text percent_text(const json_t *change)
{
    struct short_text result = {"new"};

    if (json_number_of(change, "percent") >= 900)
        snprintf(result.text, sizeof(result.text), "x%.0f", json_number_of(change, "percent") / 100 + 1);
    else if (json_is_number(json_object_get(change, "percent")))
        snprintf(result.text, sizeof(result.text), "%+.1f%%", json_number_of(change, "percent"));
    else if (json_number_of(change, "current") == 0)
        text_copy(result.text, sizeof(result.text), "-");
    return result;
}

static void add_change(struct table *table, const json_t *reply, const json_t *change)
{
    double difference = json_number_of(change, "change");
    enum style style = has_verdict(change, "higher")  ? STYLE_BAD
                       : has_verdict(change, "lower") ? STYLE_GOOD
                                                      : STYLE_FAINT;
    const char *sign = difference > 0 ? "+" : difference < 0 ? "-" : "";
    const char *mark = is_significant(change) ? "*" : has_verdict(change, "drift") ? "=" : "~";

    table_add_cell(table, STYLE_PLAIN, "%s", cost_text(reply, json_number_of(change, "current")).text);
    table_add_cell(table, style, "%s%s %7s %s", sign, cost_text(reply, fabs(difference)).text,
                   percent_text(change).text, mark);
}

static bool is_by_function(const json_t *reply)
{
    return !json_object_get(reply, "by") || text_equal(json_text_of(reply, "by"), "function");
}

static void add_heading(const json_t *reply, const struct screen *screen, struct buffer *out)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    const char *per = json_text_of(reply, "per");
    const char *like_most = is_by_function(reply) ? "as most functions are" : "as most rows are";
    double scale = json_number_of(reply, "scale");

    cost_describe(reply, &text);
    buffer_add_text(&text, " against ");
    cost_describe(json_object_get(reply, "base"), &text);
    screen_add_text(screen, STYLE_PLAIN, buffer_text(&text), out);

    text.size = 0;
    if (text_equal(per, "run"))
        buffer_add_text(&text, "Compared per run: the base is not scaled.");
    else
        buffer_printf(&text, "Compared per %s: the base is scaled by %.3g, %s.", per, scale,
                      text_equal(per, "work") ? like_most : "for the time sampled");
    if (text_equal(per, "work") && fabs(log(scale)) > log(REMARKABLE_SCALE))
        buffer_add_text(&text, " If both did the same work, --per run --drift 0 counts that as a change.");
    screen_add_text(screen, STYLE_PLAIN, buffer_text(&text), out);
}

static void show(const json_t *reply, const struct screen *screen)
{
    CLEANUP(buffer_free) struct buffer out = {0};
    CLEANUP(table_free) struct table table = {0};
    CLEANUP(string_vector_free) string_vector names = {0};
    const json_t *rows = json_object_get(reply, "rows"), *first = json_array_get(rows, 0);
    bool has_totals = subjects_have_totals(reply);

    add_heading(reply, screen, &out);
    table_add_column(&table, has_totals ? "SELF" : "COST", true, 2);
    table_add_column(&table, has_totals ? "SELF CHANGE" : "CHANGE", true, 0);
    if (has_totals) {
        table_add_column(&table, "TOTAL", true, 3);
        table_add_column(&table, "TOTAL CHANGE", true, 1);
    }
    subjects_add_columns(&table, reply, 4);
    subjects_name(reply, &names);
    for (size_t i = 0; i < names.count; i++) {
        const json_t *row = json_array_get(rows, i);

        add_change(&table, reply, json_object_get(row, "self"));
        if (has_totals)
            add_change(&table, reply, json_object_get(row, "total"));
        subjects_add_cells(&table, reply, row, names.items[i]);
    }
    table_render(&table, screen, &out);
    screen_add_text(screen, STYLE_FAINT,
                    "* significant   ~ within sampling noise   = within the machine's drift", &out);
    if (!is_significant(json_object_get(first, "self")) && !is_significant(json_object_get(first, "total")))
        screen_add_text(screen, STYLE_STRONG,
                        is_by_function(reply) ? "No function changed significantly."
                                              : "No row changed significantly.",
                        &out);
    fputs(buffer_text(&out), stdout);
}

static bool fails_gate(const json_t *reply, const json_t *change, double percent)
{
    double base = json_number_of(json_object_get(reply, "base"), "cost") * json_number_of(reply, "scale");
    double rise = json_number_of(change, "change");

    return has_verdict(change, "higher") && rise >= NEGLIGIBLE_PART * base &&
           rise > percent / 100 * json_number_of(change, "base");
}

/* With with_callers, a function also fails for a rise in what it calls. */
static void find_failures(const json_t *reply, bool with_callers, double percent, string_vector *ret)
{
    const json_t *rows = json_object_get(reply, "rows");
    CLEANUP(string_vector_free) string_vector functions = {0};

    subjects_name(reply, &functions);
    for (size_t i = 0; i < functions.count && ret->count < MOST_FAILURES_NAMED; i++) {
        const json_t *row = json_array_get(rows, i);
        const char *cost = with_callers || (json_number_of(row, "own_rise") > 0 &&
                                            !fails_gate(reply, json_object_get(row, "self"), percent))
                               ? "total"
                               : "self";
        const json_t *change = json_object_get(row, cost);

        if (fails_gate(reply, change, percent))
            vector_push(ret,
                        xasprintf("%s (%s cost: %s)", functions.items[i], cost, percent_text(change).text));
    }
}

struct settings {
    bool as_json, as_graph;
    double gate;   /* in percent; negative if there is none */
    uint64_t rows; /* 0 for all */
};

static int parse_gate(const char *text, double *ret, struct error *error)
{
    char *end;

    *ret = strtod(text, &end);
    if (end == text || (*end && !text_equal(end, "%")) || !isfinite(*ret) || *ret < 0)
        return error_set(error, -EINVAL, "--fail-above takes a percentage such as 10, not '%s'", text);
    return 0;
}

static int read_settings(const param_list *given, const struct screen *screen, struct settings *ret,
                         struct error *error)
{
    const char *format = params_get(given, "format"), *gate = params_get(given, "fail-above");

    *ret = (struct settings){params_flag(given, "json"), format != NULL, -1, DEFAULT_ROWS};
    if (!params_get(given, "base"))
        return error_set(error, -EINVAL, "diff needs something to compare with, as in --base '--run 1'");
    if (format && !text_equal(format, "flamegraph"))
        return error_set(error, -EINVAL, "the only --format of diff is flamegraph, not '%s'", format);
    if (format && (ret->as_json || params_get(given, "limit")))
        return error_set(error, -EINVAL, "--format goes with neither --json nor --limit");
    if (format && params_get(given, "by"))
        return error_set(error, -EINVAL, "a flame graph is by function; leave out --by");
    if (!format && params_get(given, "output"))
        return error_set(error, -EINVAL, "-o needs --format flamegraph; redirect the table or JSON instead");
    if (!ret->as_json && screen->height != SIZE_MAX)
        ret->rows = MAX(screen->height, LINES_BESIDE_ROWS + FEWEST_ROWS) - LINES_BESIDE_ROWS;

    int r = params_unsigned(given, "limit", 0, UINT32_MAX, &ret->rows, error);
    return r < 0 || !gate ? r : parse_gate(gate, &ret->gate, error);
}

static int report_gate(const json_t *reply, double percent, const string_vector *failures)
{
    double common_rise = 100 * (json_number_of(reply, "scale") - 1);
    const char *what = is_by_function(reply) ? "function" : "row";

    VECTOR_FOREACH(failure, failures)
        log_error("rose by more than %g%%: %s", percent, *failure);
    if (failures->count > 0)
        return EXIT_FAILURE;
    if (text_equal(json_text_of(reply, "per"), "work") && common_rise > percent)
        log_warning("no %s rose by more than %g%% against the others, but all rose by %.0f%%, which is taken "
                    "for more work or a slower machine; --per run --drift 0 would fail that",
                    what, percent, common_rise);
    else
        log_info("no %s rose significantly by more than %g%%", what, percent);
    return 0;
}

static int compare(struct source *source, struct request *request, const struct settings *settings,
                   const struct screen *screen, struct error *error)
{
    CLEANUP(string_vector_free) string_vector failures = {0};
    AUTO_FREE char *limit = xasprintf("%ju", settings->gate < 0 ? (uintmax_t)settings->rows : 0);
    json_auto_t *reply = NULL;

    request->path = "/v1/diff";
    params_add(&request->params, "limit", limit);

    int r = source_get_json(source, request, !settings->as_graph, &reply, error);
    if (r < 0)
        return r;
    if (settings->gate >= 0)
        find_failures(reply, false, settings->gate, &failures);
    if (settings->gate >= 0 && failures.count == 0) /* or every caller would be named as well */
        find_failures(reply, true, settings->gate, &failures);

    json_t *rows = json_object_get(reply, "rows");
    while (settings->rows > 0 && json_array_size(rows) > settings->rows)
        json_array_remove(rows, json_array_size(rows) - 1);
    if (settings->as_json)
        display_json(reply);
    else if (!settings->as_graph)
        show(reply, screen);

    fflush(stdout);
    return settings->gate < 0 ? 0 : report_gate(reply, settings->gate, &failures);
}

static int write_graph(struct source *source, const struct request *comparison, const char *path,
                       struct error *error)
{
    CLEANUP(request_free) struct request request = {.path = "/v1/export"};
    CLEANUP(destination_closep) struct destination *destination = NULL;
    int r = destination_open(path, &destination, error);

    params_add(&request.params, "format", "flamegraph");
    VECTOR_FOREACH(param, &comparison->params)
        params_add(&request.params, param->name, param->value);
    return r < 0 ? r : export_fetch(source, &request, destination, error);
}

static int run(const struct arguments *arguments, struct error *error)
{
    CLEANUP(source_close) struct source source = SOURCE_EMPTY;
    CLEANUP(request_free) struct request request = {0};
    struct screen screen = screen_measure();
    struct settings settings;
    int r = read_settings(&arguments->options, &screen, &settings, error);

    if (r >= 0)
        r = request_add_options(&request, arguments, error);
    if (r >= 0)
        r = request_add_base(&request, params_get(&arguments->options, "base"), error);
    if (r >= 0)
        r = source_open(&source, arguments, error);
    if (r >= 0 && settings.as_graph)
        r = write_graph(&source, &request, params_get(&arguments->options, "output"), error);
    if (r < 0 || (settings.as_graph && settings.gate < 0))
        return r;
    return compare(&source, &request, &settings, &screen, error);
}

const struct command command_diff = {
    .name = "diff",
    .synopsis = "--base 'SELECTION' [--by WHAT] [--json] [--format flamegraph -o FILE] [SELECTION]",
    .summary = "Show which functions cost more or less than in another selection",
    .details = "Functions are matched by name. The base shares only --event, --frames and --fleet.\n\n"
               "  perfconvctl diff --base '--run 1' --run 2 --fail-above 10\n"
               "  perfconvctl diff --base '--since 25h --until 24h --unit web' --since 1h --unit web\n",
    .options = options,
    .takes_selection = true,
    .run = run,
};
