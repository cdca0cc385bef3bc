/* perfconvctl status. */
#include "base/json_field.h"
#include "base/time_text.h"
#include "client/display.h"
#include "client/source.h"

#define CAUSES_SHOWN 3   /* of each kind */
#define BINARIES_SHOWN 3 /* of each cause */

static const struct option_spec options[] = {
    {"json", .help = "print a JSON object, with every problem"},
    {0},
};

/* Prints nothing for a value that is absent, null or empty. */
static void print_value(const char *before, const json_t *value, enum cell_kind kind, const char *after)
{
    AUTO_FREE char *text = display_value(value, kind);

    if (!text_equal(text, "-"))
        printf("%s%s%s", before, text, after);
}

static void print_key(const char *before, const json_t *object, const char *key, const char *after)
{
    print_value(before, json_object_get(object, key), CELL_TEXT, after);
}

static void print_collection(const json_t *status)
{
    print_key("Version:   ", status, "version", "\n");
    if (!json_is_string(json_object_get(status, "backend"))) {
        puts("Sampling:  no; only serving the store");
        return;
    }
    print_key("Backend:   ", status, "backend", "");
    print_key(" (", status, "backend_note", ")");
    print_key("\nSampling:  ", status, "events", "");
    print_key(" at ", status, "frequency", " Hz");
    print_key("\nRuntimes:  ", status, "runtimes",
              text_equal(json_text_of(status, "backend"), "bpf")
                  ? ""
                  : " (all but jvm need BPF, and are not read)");
    print_key("\nScope:     ", status, "scope", "");
    puts(json_is_false(json_object_get(status, "targets_alive")) ? " (all have exited)" : "");
    print_key("Warning:   ", status, "cgroup_warning", "\n");
}

static void print_kubernetes(const json_t *kubernetes)
{
    const json_t *api = json_object_get(kubernetes, "api");

    if (!json_is_object(kubernetes))
        return;
    printf("Pods:      %lld, with %lld containers", json_integer_of(kubernetes, "pods"),
           json_integer_of(kubernetes, "containers"));
    print_key(", in ", kubernetes, "logs", "");
    print_key("; the labels of ", api, "pods", "");
    print_key(" on the node ", api, "node", "");
    print_key(", from ", api, "url", "");
    print_key("\nWarning:   names of pods are missing: ", kubernetes, "error", "");
    print_key("\nWarning:   labels of pods are missing or old: ", api, "error", "");
    putchar('\n');
}

static void print_retention(const json_t *store)
{
    if (json_integer_of(store, "thinned_segments") > 0) {
        print_value("\nDetail:    thinned from ", json_object_get(store, "oldest"), CELL_TIME, "");
        print_value(", full from ", json_object_get(store, "oldest_full_detail"), CELL_TIME, "");
    } else if (json_is_string(json_object_get(store, "oldest"))) {
        printf("\nDetail:    full throughout");
    }
    if (json_integer_of(store, "max_size") > 0)
        printf("\nLimits:    %s, %s", format_size((uint64_t)json_integer_of(store, "max_size")).text,
               format_duration(json_integer_of(store, "max_age") * SECOND).text);
    if (json_is_true(json_object_get(store, "writable")))
        printf("\nWriting:   works");
    print_key("\nWriting:   FAILS, so new samples are lost: ", store, "write_error", "");
}

static void print_store(const json_t *store, const json_t *samples)
{
    const json_t *warnings = json_object_get(store, "warnings");
    json_int_t segments = json_integer_of(store, "segments"), runs = json_integer_of(store, "runs");

    print_key("Store:     ", store, "path", ": ");
    printf("%s in %lld segment%s", format_size((uint64_t)json_integer_of(store, "bytes")).text, segments,
           segments == 1 ? "" : "s");
    if (runs > 0)
        printf(", %lld run%s", runs, runs == 1 ? "" : "s");
    print_value("\nSpan:      ", json_object_get(store, "oldest"), CELL_TIME, "");
    print_value(" to ", json_object_get(store, "newest"), CELL_TIME, "");
    print_retention(store);
    printf("\nSamples:   %lld stored, %lld lost, %lld truncated\n", json_integer_of(samples, "stored"),
           json_integer_of(samples, "lost"), json_integer_of(samples, "truncated"));
    for (size_t i = 0; i < json_array_size(warnings); i++)
        print_value("Warning:   ", json_array_get(warnings, i), CELL_TEXT, "\n");
}

static void print_shipping(const json_t *destinations)
{
    for (size_t i = 0; i < json_array_size(destinations); i++) {
        const json_t *destination = json_array_get(destinations, i);

        print_key("Shipping:  ", destination, "url", ": ");
        printf("%lld samples sent, %lld s behind", json_integer_of(destination, "samples"),
               json_integer_of(destination, "lag_seconds"));
        if (json_integer_of(destination, "dropped_batches") > 0)
            printf(", %lld batches dropped", json_integer_of(destination, "dropped_batches"));
        putchar('\n');
        if (json_is_true(json_object_get(destination, "failing")))
            print_key("Warning:   ", destination, "last_error", "\n");
        else if (json_is_string(json_object_get(destination, "coverage_error")))
            print_key("Warning:   coverage is not shipped: ", destination, "coverage_error", "\n");
    }
}

static bool same_at(const json_t *a, const json_t *b, const char *key)
{
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

static json_int_t total_of_cause(const json_t *problems, const json_t *example)
{
    json_int_t total = 0;

    for (size_t i = 0; i < json_array_size(problems); i++)
        if (same_at(json_array_get(problems, i), example, "cause"))
            total += json_integer_of(json_array_get(problems, i), "count");
    return total;
}

static void print_cause(const json_t *problems, const json_t *example)
{
    size_t binaries = 0;

    printf("  %9lld", total_of_cause(problems, example));
    print_key("  ", example, "cause", ": ");
    print_key("", example, "explanation", "\n");
    for (size_t i = 0; i < json_array_size(problems); i++) {
        const json_t *problem = json_array_get(problems, i);

        if (same_at(problem, example, "cause") && json_is_string(json_object_get(problem, "binary")) &&
            binaries++ < BINARIES_SHOWN) {
            print_key("             ", problem, "count", "");
            print_key(" in ", problem, "binary", "\n");
        }
    }
    if (binaries > BINARIES_SHOWN)
        printf("             the rest in %zu more\n", binaries - BINARIES_SHOWN);
    print_key("             Remedy: ", example, "remedy", "\n");
}

/* Problems come largest first, so causes appear in the order of their worst binaries. */
static void print_problems(const json_t *problems, const char *kind, const char *title)
{
    json_auto_t *seen = json_object();

    for (size_t i = 0; i < json_array_size(problems); i++) {
        json_t *problem = json_array_get(problems, i);
        const char *its_kind, *cause;

        if (json_unpack(problem, "{s:s, s:s}", "kind", &its_kind, "cause", &cause) < 0 ||
            !text_equal(its_kind, kind) || json_object_get(seen, cause))
            continue;
        if (json_object_size(seen) == 0)
            printf("\n%s:\n", title);
        if (json_object_size(seen) < CAUSES_SHOWN)
            print_cause(problems, problem);
        json_object_set_new(seen, cause, json_true());
    }
    if (json_object_size(seen) > CAUSES_SHOWN)
        printf("  --json has %zu more\n", json_object_size(seen) - CAUSES_SHOWN);
}

static void print_status(const json_t *status)
{
    const json_t *problems = json_object_get(status, "problems");

    print_collection(status);
    print_kubernetes(json_object_get(status, "kubernetes"));
    print_store(json_object_get(status, "store"), json_object_get(status, "samples"));
    print_shipping(json_object_get(status, "shipping"));
    print_problems(problems, "lost", "Lost samples");
    print_problems(problems, "truncated", "Truncated stacks");
    print_problems(problems, "unnamed", "Addresses without a name");
    print_problems(problems, "other", "Other problems");
}

static int run(const struct arguments *arguments, struct error *error)
{
    CLEANUP(source_close) struct source source = SOURCE_EMPTY;
    json_auto_t *status = NULL;
    int r = source_open(&source, arguments, error);

    if (r >= 0)
        r = source_get_json(&source, &(struct request){.path = "/v1/status"}, true, &status, error);
    if (r < 0)
        return r;
    if (params_flag(&arguments->options, "json"))
        display_json(status);
    else
        print_status(status);
    return 0;
}

const struct command command_status = {
    .name = "status",
    .synopsis = "[--json]",
    .summary = "Show what is being sampled, what is stored, and what went wrong",
    .details = "Lost samples, cut stacks and unnamed addresses are shown by cause, with a remedy.\n",
    .options = options,
    .run = run,
};
