/* perfconvctl export. The daemon knows the formats and checks their options; an option of a format needs
 * only a row here. */
#include "client/command_export.h"

#include "base/text.h"
#include "client/request_options.h"

const struct option_spec export_options[] = {
    {"format", "FORMAT",
     "flamegraph  one HTML page, for any browser\n"
     "heaptrack   for heaptrack_gui and heaptrack_print\n"
     "eventlog    GHC eventlog, for ThreadScope and ghc-events\n"
     "perfetto    a trace for ui.perfetto.dev\n"
     "firefox     a profile for profiler.firefox.com\n"
     "pprof       for go tool pprof, and Go's -pgo\n"
     "otlp        an OpenTelemetry request with profiles\n"
     "heatmap     SVG of one binary's addresses against time\n"
     "turbolizer  V8's --trace-turbo file, with counts added\n"
     "bolt        one binary's profile, for llvm-bolt -data\n"
     "sqlite      plain tables, for the sqlite3 shell\n"
     "store       one file for a colleague to open with --store\n"
     "folded      one line for each stack, for flame graph tools",
     .kind = OPTION_SENT},
    {"output", "FILE", "write here, not to stdout; .gz and .zst compress", .letter = 'o'},
    {"merge", "FILE", "eventlog: splice the samples into this log of a Haskell program",
     .kind = OPTION_SIDE_FILE},
    {"stacks", NULL, "eventlog: add call stacks, as cost-centre samples", .kind = OPTION_SENT},
    {"mapfile", "FILE", "heatmap: the linker's map (bfd, gold or lld), for hot and cold bands",
     .kind = OPTION_SIDE_FILE},
    {"title", "TEXT", "heatmap: the heading", .kind = OPTION_SENT},
    {"max-x", "DURATION", "heatmap: the length of the time axis", .kind = OPTION_SENT},
    {"max-y", "SIZE", "heatmap: the length of the address axis, or 0xADDRESS for its end",
     .kind = OPTION_SENT},
    {"turbo-json", "FILE", "turbolizer: a turbo-*.json of the recorded run", .kind = OPTION_SIDE_FILE},
    {"annotate", NULL, "turbolizer: print the disassembly with counts instead", .kind = OPTION_SENT},
    {0},
};

static int copy_body(struct response *response, struct destination *destination, struct error *error)
{
    const void *data;
    size_t size;
    int r;

    while ((r = response_read(response, &data, &size, error)) > 0) {
        r = destination_write(destination, data, size, error);
        if (r < 0)
            return r;
    }
    return r < 0 ? r : destination_commit(destination, error);
}

int export_fetch(struct source *source, const struct request *request, struct destination *destination,
                 struct error *error)
{
    CLEANUP(response_free) struct response response = RESPONSE_EMPTY;
    int r = source_request(source, request, &response, error);

    if (r < 0)
        return r;
    if (text_equal(response.content_type, "application/octet-stream") && destination_is_terminal(destination))
        return error_set(error, -EINVAL,
                         "%s is a binary format, not for a terminal; add -o FILE, or redirect it",
                         params_get(&request->params, "format"));

    r = copy_body(&response, destination, error);
    if (r >= 0)
        source_report(source, &response);
    return r;
}

static int run(const struct arguments *arguments, struct error *error)
{
    CLEANUP(source_close) struct source source = SOURCE_EMPTY;
    CLEANUP(request_free) struct request request = {.path = "/v1/export"};
    CLEANUP(destination_closep) struct destination *destination = NULL;
    const char *format = params_get(&arguments->options, "format");

    if (!format)
        return error_set(error, -EINVAL, "export needs --format FORMAT; see perfconvctl export --help");

    int r = request_add_options(&request, arguments, error);
    if (r >= 0)
        r = destination_open(params_get(&arguments->options, "output"), &destination, error);
    if (r >= 0)
        r = source_open(&source, arguments, error);
    return r < 0 ? r : export_fetch(&source, &request, destination, error);
}

const struct command command_export = {
    .name = "export",
    .synopsis = "--format FORMAT [-o FILE] [SELECTION]",
    .summary = "Write samples in a viewer's format",
    .details = "With -o the file appears only when it is whole.\n",
    .options = export_options,
    .takes_selection = true,
    .run = run,
};
