/* perfconvctl record: a private daemon samples one target into a new run. */
#include <limits.h>

#include "base/json_field.h"
#include "base/log.h"
#include "base/text.h"
#include "base/time_text.h"
#include "client/arguments.h"
#include "client/cgroup.h"
#include "client/hint.h"
#include "client/preload.h"
#include "client/source.h"
#include "client/target.h"

#define DEFAULT_FREQUENCY "999"

/* Those that are sent become options of the private daemon. */
static const struct option_spec options[] = {
    {"frequency", "HZ", "samples a second (default: " DEFAULT_FREQUENCY ")", OPTION_SENT, .letter = 'F'},
    {"event", "NAME", "an event, as perf names it (default: cpu-clock); repeatable", OPTION_SENT,
     .letter = 'e', .repeats = true},
    {"backend", "auto|bpf|perf", "how to sample (default: auto)", .kind = OPTION_SENT},
    {"off-cpu", NULL, "also record time spent blocked, as the event off-cpu", .kind = OPTION_SENT},
    {"runtimes", "LIST", "read the functions of python, ruby, php, jvm and js programs, or none",
     .kind = OPTION_SENT},
    {"heap", .help = "also sample the command's allocations, as the event heap"},
    {"heap-interval", "BYTES", .help = "mean bytes between heap samples (default: 512K); 1 for all"},
    {"pid", "PID", "sample this process and its children, until it ends; repeatable", .repeats = true},
    {"unit", "NAME", .help = "sample this running systemd unit, until Ctrl-C"},
    {"cgroup", "DIR", .help = "sample this cgroup and those below it, until Ctrl-C"},
    {"duration", "DURATION", .help = "with one of those three: stop after this long, such as 30s"},
    {0},
};

struct recording {
    const struct arguments *arguments;
    const char *store;
    u32_vector pids;
    int64_t duration;
    json_int_t run;
    json_t *status_before;   /* which has the losses of earlier runs */
    const char *heap_socket; /* or NULL */
};

static void recording_free(struct recording *recording)
{
    json_decref(recording->status_before);
    vector_free(&recording->pids);
}

/* Takes a list too, as pgrep and pidof print one. */
static int add_pids(const char *list, u32_vector *pids, struct error *error)
{
    AUTO_FREE char *copy = xstrdup(list);
    size_t before = pids->count;
    uint64_t pid = 1;
    char *rest;

    for (char *word = strtok_r(copy, ", \t\n", &rest); word && pid; word = strtok_r(NULL, ", \t\n", &rest))
        if (parse_unsigned(word, INT_MAX, &pid) == 0)
            vector_push(pids, (uint32_t)pid);
        else
            pid = 0;
    if (pid == 0 || pids->count == before)
        return error_set(error, -EINVAL, "--pid takes the number of a process, not '%s'", list);
    return 0;
}

static int read_options(const struct arguments *arguments, struct recording *ret, struct error *error)
{
    const param_list *given = &arguments->options;
    const char *store = params_get(given, "store"), *duration = params_get(given, "duration");
    bool has_command = arguments->operands.count > 0;

    *ret = (struct recording){arguments, store ? store : DEFAULT_STORE, .duration = INT64_MAX};
    VECTOR_FOREACH(option, given)
        if (text_equal(option->name, "pid") && add_pids(option->value, &ret->pids, error) < 0)
            return -EINVAL;
    if (params_get(given, "socket"))
        return error_set(error, -EINVAL,
                         "record uses a daemon of its own, so it takes --store, not --socket");
    if (has_command + !!params_get(given, "pid") + !!params_get(given, "unit") +
            !!params_get(given, "cgroup") !=
        1)
        return error_set(
            error, -EINVAL,
            "record needs just one of: a command after --, --pid PID[,PID]..., --unit NAME, --cgroup DIR");
    if (duration && has_command)
        return error_set(
            error, -EINVAL,
            "--duration goes with --pid, --unit or --cgroup; to limit a command, run it under timeout(1)");
    if (duration && (parse_duration(duration, &ret->duration) < 0 || ret->duration == 0))
        return error_set(error, -EINVAL, "--duration takes a length of time such as 30s or 5m, not '%s'",
                         duration);
    return 0;
}

static void add_option(string_vector *words, const char *name, const char *value)
{
    vector_push(words, xasprintf("--%s", name));
    if (value)
        vector_push(words, xstrdup(value));
}

static int start_daemon(const struct recording *recording, const struct target *target, struct source *source,
                        struct error *error)
{
    const struct arguments *arguments = recording->arguments;
    CLEANUP(string_vector_free) string_vector words = {0};

    add_option(&words, "title", target->title);
    if (!params_get(&arguments->options, "frequency"))
        add_option(&words, "frequency", DEFAULT_FREQUENCY);
    VECTOR_FOREACH(option, &arguments->options) {
        const struct option_spec *spec = option_find(arguments->command, option->name);

        if (spec->kind == OPTION_SENT)
            add_option(&words, option->name, spec->value ? option->value : NULL);
    }
    VECTOR_FOREACH(option, &target->scope)
        add_option(&words, option->name, option->value);
    if (recording->heap_socket)
        add_option(&words, "heap-socket", recording->heap_socket);
    vector_push(&words, NULL);
    return source_start(source, recording->store, (const char *const *)words.items, error);
}

static int get_status(struct source *source, json_t **ret, struct error *error)
{
    return source_get_json(source, &(struct request){.path = "/v1/status"}, false, ret, error);
}

/* The sum over the rows of a cause, from the given one on. */
static json_int_t count_cause(const json_t *problems, size_t first, const char *cause)
{
    json_int_t count = 0;

    for (size_t i = first; i < json_array_size(problems); i++) {
        const json_t *problem = json_array_get(problems, i);

        if (text_equal(json_text_of(problem, "cause"), cause))
            count += json_integer_of(problem, "count");
    }
    return count;
}

static void warn_of_losses(const json_t *status_before, const json_t *status)
{
    const json_t *before = json_object_get(status_before, "problems"),
                 *problems = json_object_get(status, "problems");

    for (size_t i = 0; i < json_array_size(problems); i++) {
        const char *kind, *cause, *explanation, *remedy;

        if (json_unpack(json_array_get(problems, i), "{s:s, s:s, s:s, s:s}", "kind", &kind, "cause", &cause,
                        "explanation", &explanation, "remedy", &remedy) < 0 ||
            !text_equal(kind, "lost") || count_cause(problems, i + 1, cause) > 0)
            continue;

        json_int_t count = count_cause(problems, 0, cause) - count_cause(before, 0, cause);
        if (count > 0)
            log_warning("%lld samples were lost (%s): %s; %s", count, cause, explanation, remedy);
    }
}

/* Returns once sampling has begun. */
static int start_sampling(struct recording *recording, const struct target *target, struct source *source,
                          struct error *error)
{
    json_auto_t *status = NULL;
    int r = start_daemon(recording, target, source, error);

    if (r >= 0)
        r = get_status(source, &status, error);
    recording->run = json_integer_of(status, "run");
    recording->status_before = json_incref(status);
    return r;
}

static bool has_heap_samples(const struct recording *recording, struct source *source, const char *run)
{
    CLEANUP(request_free) struct request request = {.path = "/v1/list"};
    json_auto_t *events = NULL;
    struct error ignored;

    if (!recording->heap_socket)
        return false;
    params_add(&request.params, "what", "events");
    params_add(&request.params, "run", run);
    params_add(&request.params, "event", "heap");
    if (source_get_json(source, &request, false, &events, &ignored) != -ENODATA)
        return true;
    log_warning("no heap samples arrived: the command allocated less than --heap-interval, is static or "
                "set-user-ID, lacks glibc 2.35 or later, or could not reach the daemon, as from a chroot");
    return false;
}

static void print_hint(const struct recording *recording, json_int_t samples, bool has_heap)
{
    if (samples == 0)
        log_info("run %lld has no samples: the target used too little CPU time, or the event never occurred",
                 recording->run);
    else
        hint_print("recorded", samples, recording->store, recording->run, has_heap);
}

/* Asks a second daemon, since the count is final only once the one that sampled has stopped. */
static int report_run(const struct recording *recording, struct error *error)
{
    CLEANUP(source_close) struct source source = SOURCE_EMPTY;
    CLEANUP(request_free) struct request request = {.path = "/v1/list"};
    AUTO_FREE char *run = xasprintf("%lld", recording->run);
    json_auto_t *status = NULL;
    json_auto_t *runs = NULL;
    int r = source_start(&source, recording->store, (const char *const[]){"--no-collect", NULL}, error);

    params_add(&request.params, "what", "runs");
    params_add(&request.params, "run", run);
    if (r >= 0)
        r = get_status(&source, &status, error);
    if (r >= 0)
        r = source_get_json(&source, &request, false, &runs, error);
    if (r < 0 && r != -ENODATA)
        return r;
    warn_of_losses(recording->status_before, status);
    print_hint(recording, json_integer_of(json_array_get(runs, 0), "samples"),
               has_heap_samples(recording, &source, run));
    return 0;
}

static int attach(const struct recording *recording, struct target *target, struct error *error)
{
    const param_list *given = &recording->arguments->options;
    const char *unit = params_get(given, "unit");
    AUTO_FREE char *folder = NULL;

    if (recording->pids.count > 0)
        return target_attach(target, &recording->pids, error);

    int r = unit ? cgroup_find_unit(unit, &folder, error) : 0;
    if (r == 0)
        target_attach_cgroup(target, folder ?: params_get(given, "cgroup"));
    return r;
}

static int run(const struct arguments *arguments, struct error *error)
{
    CLEANUP(target_free) struct target target = TARGET_EMPTY;
    CLEANUP(source_close) struct source source = SOURCE_EMPTY;
    CLEANUP(preload_free) struct preload preload = {0};
    char *const *argv = arguments->operands.items;
    CLEANUP(recording_free) struct recording recording = {0};
    int status = 0, r = read_options(arguments, &recording, error);

    if (r == 0)
        r = preload_prepare(&arguments->options, &preload, error);
    recording.heap_socket = preload.socket;
    if (r == 0)
        r = argv[0] ? target_fork(&target, argv, &preload.environment, error)
                    : attach(&recording, &target, error);
    if (r == 0)
        r = start_sampling(&recording, &target, &source, error);
    if (r == 0 && !argv[0])
        target_watch(&target, source.daemon, recording.duration);
    else if (r == 0)
        r = target_run(&target, argv[0], &status);
    if (r != 0)
        return r;

    r = source_stop(&source, error);
    target_free(&target);
    if (r >= 0)
        r = report_run(&recording, error);
    if (r < 0 && *error->message)
        log_error("%s", error->message);
    return r < 0 && status == 0 ? EXIT_FAILURE : status;
}

const struct command command_record = {
    .name = "record",
    .synopsis =
        "[-F HZ] [-e EVENT]... [--backend NAME] [--off-cpu]\n"
        "                          [--runtimes LIST] [--heap] [--heap-interval BYTES]\n"
        "                          (-- COMMAND [ARG]... |\n"
        "                           (--pid PID... | --unit NAME | --cgroup DIR) [--duration DURATION])",
    .summary = "Sample a command, processes or a service into a new run",
    .details = "It needs no running daemon. The run goes into --store, by default " DEFAULT_STORE ".\n"
               "Ctrl-C ends the command and keeps the run. The exit status is the command's.\n",
    .options = options,
    .most_operands = SIZE_MAX,
    .run = run,
};
