/* perfconvctl import and convert: a private daemon reads a recording through a descriptor. */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json_field.h"
#include "base/text.h"
#include "client/command_export.h"
#include "client/hint.h"
#include "client/request_options.h"

#define FILE_DETAILS                                                                                    \
    "FILE is perf.data or the text of perf script, perhaps compressed with gzip or zstd; - is stdin.\n" \
    "Binaries are found by their path and in ~/.debug, and must have the recorded build ID.\n"

static const struct option_spec options[] = {
    {"symfs", "DIR", .help = "also look for binaries and debug files under this folder"},
    {0},
};

static const int fatal_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
static struct sigaction earlier_actions[ARRAY_SIZE(fatal_signals)];
static const struct source *volatile guarded;

/* The daemon would tidy up in any case, but whoever waits for the client must find that done. */
static void stop_and_die(int number)
{
    const struct source *source = guarded;

    if (source && source->daemon > 0) {
        close(source->lifeline);
        waitpid(source->daemon, NULL, 0);
    }
    for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
        sigaction(fatal_signals[i], &earlier_actions[i], NULL);
    raise(number);
}

static void guard(const struct source *source)
{
    struct sigaction action = {.sa_handler = stop_and_die};

    guarded = source;
    for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
        if (sigaction(fatal_signals[i], NULL, &earlier_actions[i]) == 0 &&
            earlier_actions[i].sa_handler != SIG_IGN)
            sigaction(fatal_signals[i], &action, NULL);
}

static void close_guarded(struct source *source)
{
    source_close(source);
    guarded = NULL;
}

static int open_input(const char *path, struct error *error)
{
    AUTO_CLOSE int fd =
        text_equal(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return error_set(error, -EIO, "cannot read %s: %s", path, strerror(errno));
    if (S_ISDIR(status.st_mode))
        return error_set(
            error, -EIO,
            "cannot read %s: it is a folder; if perf wrote it, import the output of `perf script`", path);
    return take_fd(&fd);
}

static int check_arguments(const struct arguments *arguments, struct error *error)
{
    const char *name = arguments->command->name, *symfs = params_get(&arguments->options, "symfs");
    AUTO_CLOSE int folder = symfs ? open(symfs, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;

    if (symfs && folder < 0)
        return error_set(error, -EIO, "cannot use --symfs %s: %s", symfs, strerror(errno));
    if (arguments->operands.count == 0)
        return error_set(error, -EINVAL, "%s needs a FILE, or - for stdin; see perfconvctl %s --help", name,
                         name);
    if (params_get(&arguments->options, "socket"))
        return error_set(error, -EINVAL, "%s uses a daemon of its own, so it takes no --socket", name);
    return 0;
}

/* format is NULL to add a run to store. */
static int start_daemon(struct source *source, const struct arguments *arguments, const char *store,
                        const char *format, struct error *error)
{
    const char *path = arguments->operands.items[0], *symfs = params_get(&arguments->options, "symfs");
    const char *words[8] = {"--import", "--title", text_equal(path, "-") ? "stdin" : path};
    size_t count = 3;
    AUTO_CLOSE int input = open_input(path, error);

    if (input < 0)
        return input;
    if (symfs) {
        words[count++] = "--symfs";
        words[count++] = symfs;
    }
    if (format) {
        words[count++] = "--convert";
        words[count] = format;
    }
    guard(source);
    return source_start_with_input(source, store, words, input, error);
}

static int run_import(const struct arguments *arguments, struct error *error)
{
    CLEANUP(close_guarded) struct source source = SOURCE_EMPTY;
    const char *store = params_get(&arguments->options, "store") ?: DEFAULT_STORE;
    json_auto_t *status = NULL;
    int r = check_arguments(arguments, error);

    if (r >= 0)
        r = start_daemon(&source, arguments, store, NULL, error);
    if (r >= 0)
        r = source_get_json(&source, &(struct request){.path = "/v1/status"}, false, &status, error);
    if (r < 0)
        return r;
    hint_print("imported", json_integer_of(status, "imported"), store, json_integer_of(status, "run"), false);
    return 0;
}

static int run_convert(const struct arguments *arguments, struct error *error)
{
    CLEANUP(close_guarded) struct source source = SOURCE_EMPTY;
    CLEANUP(request_free) struct request request = {.path = "/v1/export"};
    CLEANUP(destination_closep) struct destination *destination = NULL;
    const char *format = params_get(&arguments->options, "format");
    int r = check_arguments(arguments, error);

    if (r < 0)
        return r;
    if (!format)
        return error_set(error, -EINVAL, "convert needs --format FORMAT; see perfconvctl convert --help");
    if (params_get(&arguments->options, "store") || params_get(&arguments->options, "fleet"))
        return error_set(error, -EINVAL,
                         "convert reads only its FILE, so it takes neither --store nor --fleet");

    r = request_add_options(&request, arguments, error);
    if (r >= 0)
        r = destination_open(params_get(&arguments->options, "output"), &destination, error);
    if (r >= 0)
        r = start_daemon(&source, arguments, DEFAULT_STORE, format, error);
    source.store = NULL;
    return r < 0 ? r : export_fetch(&source, &request, destination, error);
}

const struct command command_import = {
    .name = "import",
    .synopsis = "FILE [--symfs DIR]",
    .summary = "Add a recording made by perf to a store, as a new run",
    .details = FILE_DETAILS "The run goes into --store, by default " DEFAULT_STORE
                            ". If the import fails, the store stays as it was.\n",
    .options = options,
    .most_operands = 1,
    .run = run_import,
};

const struct command command_convert = {
    .name = "convert",
    .synopsis = "FILE --format FORMAT [-o FILE] [--symfs DIR] [SELECTION]",
    .summary = "Write a recording made by perf in a viewer's format",
    .details = FILE_DETAILS "It is import and export in one, and keeps no store.\n",
    .options = export_options,
    .more_options = options,
    .takes_selection = true,
    .most_operands = 1,
    .run = run_convert,
};
