/* perfconvctl check. */
#include "base/json_field.h"
#include "client/display.h"
#include "client/source.h"

static const struct option_spec options[] = {
    {"json", .help = "print a JSON object"},
    {0},
};

static void print_report(const json_t *report)
{
    const json_t *problems = json_object_get(report, "problems");
    json_int_t segments = json_integer_of(report, "segments");
    size_t count = json_array_size(problems);

    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *problem = display_value(json_array_get(problems, i), CELL_TEXT);

        puts(problem);
    }
    printf("%lld segment%s checked, %zu problem%s\n", segments, segments == 1 ? "" : "s", count,
           count == 1 ? "" : "s");
}

static int run(const struct arguments *arguments, struct error *error)
{
    CLEANUP(source_close) struct source source = SOURCE_EMPTY;
    json_auto_t *report = NULL;
    int r = source_open(&source, arguments, error);

    if (r >= 0)
        r = source_get_json(&source, &(struct request){.path = "/v1/check"}, true, &report, error);
    if (r < 0)
        return r;
    if (params_flag(&arguments->options, "json"))
        display_json(report);
    else
        print_report(report);
    return json_array_size(json_object_get(report, "problems")) > 0 ? EXIT_FAILURE : 0;
}

const struct command command_check = {
    .name = "check",
    .synopsis = "[--json]",
    .summary = "Verify every segment of a store",
    .details = "Runs SQLite's integrity check, unpacks every block and follows every reference.\n"
               "Lists each problem, and exits with 1 if there is one.\n",
    .options = options,
    .run = run,
};
