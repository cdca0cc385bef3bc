#include "config.h"

#include <ctype.h>
#include <getopt.h>
#include <ini.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/time_text.h"
#include "model/code_kind.h"
#include "model/event.h"
#include "model/label_set.h"
#include "protocol/heap_protocol.h"
#include "protocol/protocol.h"

#define DEFAULT_CONFIG_FILE "/etc/perfconv/perfconvd.conf"
#define MAX_CONFIG_SIZE MIB
#define MAX_CONFIG_LINE 8192
#define MAX_FREQUENCY 100000
#define MAX_LABELS 24
#define ALL_RUNTIMES (1U << CODE_PYTHON | 1U << CODE_RUBY | 1U << CODE_PHP | 1U << CODE_JVM | 1U << CODE_JS)

/* Each stores a value in a field of struct config, or says what was expected instead. */
typedef const char *(*value_parser)(const char *value, void *field);

static const char *parse_text(const char *value, void *field)
{
    replace_string(field, value);
    return *value ? NULL : "some text";
}

static const char *parse_flag(const char *value, void *field)
{
    return parse_boolean(value, field) == 0 ? NULL : "true or false";
}

static const char *parse_backend(const char *value, void *field)
{
    replace_string(field, value);
    return text_equal(value, "auto") || text_equal(value, "bpf") || text_equal(value, "perf")
               ? NULL
               : "auto, bpf or perf";
}

static const char *parse_frequency(const char *value, void *field)
{
    return parse_unsigned(value, MAX_FREQUENCY, field) == 0 && *(uint64_t *)field > 0
               ? NULL
               : "a number from 1 to 100000";
}

static const char *parse_max_size(const char *value, void *field)
{
    return parse_size(value, field) == 0 && *(uint64_t *)field >= STORE_SMALLEST_SIZE
               ? NULL
               : "a size of at least 8M, such as 500M or 2G";
}

static const char *parse_max_age(const char *value, void *field)
{
    int64_t *age = field;

    /* A bare 30 must not be taken for seconds, and delete a month. */
    return parse_duration(value, age) == 0 && isalpha((unsigned char)value[strlen(value) - 1]) &&
                   *age >= STORE_SMALLEST_AGE && *age <= 36500 * DAY
               ? NULL
               : "a duration from 10s to 36500d, such as 12h or 30d";
}

static const char *parse_pid(const char *value, void *field)
{
    return parse_unsigned(value, INT_MAX, field) == 0 && *(uint64_t *)field > 0 ? NULL : "a process id";
}

static const char *add_pid(const char *value, void *field)
{
    uint64_t pid = 0;
    const char *expected = parse_pid(value, &pid);

    vector_push((u32_vector *)field, (uint32_t)pid);
    return expected;
}

static const char *add_text(const char *value, void *field)
{
    vector_push((string_vector *)field, xstrdup(value));
    return *value ? NULL : "some text";
}

/* As for perf, several may be given at once, with commas. */
static const char *add_events(const char *value, void *field)
{
    AUTO_FREE char *copy = xstrdup(value);

    for (char *rest = copy, *name; (name = strsep(&rest, ","));)
        if (add_text(name + strspn(name, " "), field))
            return "an event's name";
    return NULL;
}

static unsigned runtimes_named(const char *name)
{
    for (enum code_kind kind = 0; kind < CODE_KIND_COUNT; kind++)
        if (text_equal(name, code_kind_name(kind)))
            return ALL_RUNTIMES & 1U << kind;
    return text_equal(name, "all") ? ALL_RUNTIMES : 0;
}

static const char *parse_runtimes(const char *value, void *field)
{
    const char *expected = "all, none, or a list of python, ruby, php, jvm and js";
    AUTO_FREE char *copy = xstrdup(value);
    unsigned *kinds = field;

    *kinds = 0;
    if (text_equal(value, "none"))
        return NULL;
    for (char *rest = copy, *name; (name = strsep(&rest, ", \t"));) {
        if (*name && !runtimes_named(name))
            return expected;
        *kinds |= runtimes_named(name);
    }
    return *kinds ? NULL : expected;
}

static const char *add_label(const char *value, void *field)
{
    size_t length = strcspn(value, "=");
    AUTO_FREE char *name = xstrndup(value, length);
    param_list *labels = field;

    if (!value[length] || !label_is_valid(name, value + length + 1))
        return "KEY=VALUE of at most 256 bytes, with a key of letters, digits and _.-";
    params_set(labels, name, value + length + 1);
    return labels->count <= MAX_LABELS ? NULL : "at most 24 labels in all";
}

static const char *parse_window(const char *value, void *field)
{
    int64_t *window = field;

    return parse_duration(value, window) == 0 && *window > 0 && *window % SECOND == 0 && HOUR % *window == 0
               ? NULL
               : "whole seconds that divide an hour, such as 10s or 1m";
}

static const char *parse_url(const char *value, void *field)
{
    replace_string(field, value);
    return endpoint_check_url(*(char **)field);
}

static const char *parse_listen(const char *value, void *field)
{
    return scrape_settings_set_address(field, value) ? NULL
                                                     : "ADDR:PORT, such as 127.0.0.1:7071 or [::1]:7071";
}

static const char *add_pod_label(const char *value, void *field)
{
    return kubernetes_settings_add_label(field, value);
}

#define FIELD(name) offsetof(struct config, name)

static const struct setting {
    const char *name;
    const char *argument; /* NULL for a flag */
    value_parser parse;
    size_t field;
    const char *help; /* NULL for what only perfconvctl passes */
} settings[] = {
    {"config", "FILE", parse_text, FIELD(config_file),
     "read settings from this file (" DEFAULT_CONFIG_FILE ")"},
    {"store", "DIR", parse_text, FIELD(store), "keep samples here (/var/lib/perfconv)"},
    {"socket", "PATH", parse_text, FIELD(socket), "serve them here (" DEFAULT_SOCKET_PATH ")"},
    {"backend", "auto|bpf|perf", parse_backend, FIELD(backend),
     "how to take samples (auto: bpf if it can, else perf)"},
    {"frequency", "HZ", parse_frequency, FIELD(frequency), "samples a second on each busy CPU (49)"},
    {"event", "NAME", add_events, FIELD(events), "what to sample, as perf names it; repeatable (cpu-clock)"},
    {"off-cpu", NULL, parse_flag, FIELD(off_cpu), "also record time spent blocked, as the event off-cpu"},
    {"runtimes", "LIST", parse_runtimes, FIELD(runtimes),
     "read the functions of python, ruby, php, jvm and js programs, or none (all)"},
    {"pid", "PID", add_pid, FIELD(pids), "sample this process and its later children; repeatable"},
    {"cgroup", "DIR", add_text, FIELD(cgroups), "sample this cgroup's folder and those below; repeatable"},
    {"no-collect", NULL, parse_flag, FIELD(no_collect), "only serve the store"},
    {"max-size", "SIZE", parse_max_size, FIELD(limits.max_size),
     "thin, then delete old samples to stay below this (1G)"},
    {"max-age", "DURATION", parse_max_age, FIELD(limits.max_age), "delete samples older than this (30d)"},
    {"no-heap", NULL, parse_flag, FIELD(no_heap),
     "take no heap profiles at the socket's path plus " HEAP_SOCKET_SUFFIX},
    {"heap-rate", "N", parse_frequency, FIELD(heap_rate), "heap records a second from each user (1000)"},
    {"label", "KEY=VALUE", add_label, FIELD(labels), "put this on every sample; repeatable"},
    {"kubernetes", NULL, parse_flag, FIELD(kubernetes.enabled),
     "name each sample's namespace, pod and container"},
    {"kubernetes-logs", "DIR", parse_text, FIELD(kubernetes.logs),
     "has the kubelet's folders pods and containers (/var/log)"},
    {"pod-label", "KEY", add_pod_label, FIELD(kubernetes),
     "put this label of its pod on each sample; repeatable"},
    {"kubernetes-api", "URL", parse_url, FIELD(kubernetes.api.url), "watch this API server for those labels"},
    {"kubernetes-api-credentials", "FILE", parse_text, FIELD(kubernetes.api.credentials_file),
     "holds the token for it"},
    {"kubernetes-api-ca", "FILE", parse_text, FIELD(kubernetes.ca_file),
     "trust these certificates for it (the system's)"},
    {"kubernetes-node", "NAME", parse_text, FIELD(kubernetes.node),
     "this node's name there (the label host)"},
    {"debuginfod", "URLS", parse_text, FIELD(debuginfod), "fetch debug files from these servers (none)"},
    {"listen", "ADDR:PORT", parse_listen, FIELD(listen), "serve pprof and metrics over TCP (off)"},
    {"listen-token-file", "FILE", parse_text, FIELD(listen.token_file),
     "holds its bearer token; needed beyond loopback"},
    {"clickhouse", "URL", parse_url, FIELD(clickhouse.url),
     "ship to this fleet store, and answer --fleet from it"},
    {"clickhouse-credentials", "FILE", parse_text, FIELD(clickhouse.credentials_file),
     "holds USER:PASSWORD for it"},
    {"pyroscope", "URL", parse_url, FIELD(pyroscope.url), "push profiles to this Pyroscope server"},
    {"pyroscope-credentials", "FILE", parse_text, FIELD(pyroscope.credentials_file),
     "holds USER:PASSWORD for it"},
    {"pyroscope-tenant-file", "FILE", parse_text, FIELD(pyroscope_tenant_file), "holds the tenant's id"},
    {"otlp", "URL", parse_url, FIELD(otlp.url), "send profiles to this OpenTelemetry receiver's HTTP port"},
    {"otlp-credentials", "FILE", parse_text, FIELD(otlp.credentials_file),
     "holds USER:PASSWORD or a token for it"},
    {"tls-ca", "FILE", parse_text, FIELD(tls_ca), "trust these certificates for shipping (the system's)"},
    {"ship-window", "DURATION", parse_window, FIELD(ship_window),
     "ship sums over windows of this length (10s)"},
    {"private", NULL, parse_flag, FIELD(is_private), NULL},
    {"heap-socket", "PATH", parse_text, FIELD(heap_socket), NULL},
    {"title", "TEXT", parse_text, FIELD(title), NULL},
    {"command", "PID", parse_pid, FIELD(command), NULL},
    {"import", NULL, parse_flag, FIELD(import), NULL},
    {"symfs", "DIR", parse_text, FIELD(symfs), NULL},
    {"convert", "FORMAT", parse_text, FIELD(convert), NULL},
};

static const struct setting *find_setting(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
        if (text_equal(settings[i].name, name))
            return &settings[i];
    return NULL;
}

static int apply(const struct setting *setting, const char *value, const char *prefix, struct config *config,
                 struct error *error)
{
    const char *expected = setting->parse(value, (char *)config + setting->field);

    if (expected && setting->parse == parse_url) /* it may hold a password */
        return error_set(error, -EINVAL, "%s%s takes %s", prefix, setting->name, expected);
    if (expected)
        return error_set(error, -EINVAL, "%s%s takes %s, not '%s'", prefix, setting->name, expected, value);
    return 0;
}

static void print_help(void)
{
    printf(
        "Usage: perfconvd [OPTION]...\n\n"
        "Samples the whole host, or the given processes and cgroups, into a store, and serves it to\n"
        "perfconvctl. Each option but --config is also a key of the config file; the command line wins.\n\n");
    for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
        if (settings[i].help) {
            int width =
                printf("  --%s %s", settings[i].name, settings[i].argument ? settings[i].argument : "");

            printf("%*s%s\n", MAX(28 - width, 2), "", settings[i].help);
        }
    printf("  --help, --version\n");
}

/* Returns as config_load() does. */
static int read_arguments(int argc, char **argv, param_list *given, struct error *error)
{
    enum {
        SETTING = 256
    };
    struct option options[ARRAY_SIZE(settings) + 3] = {{"help", no_argument, NULL, 'h'},
                                                       {"version", no_argument, NULL, 'V'}};

    for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
        options[i + 2] = (struct option){
            settings[i].name, settings[i].argument ? required_argument : no_argument, NULL, SETTING + (int)i};
    optind = 0;
    for (int code; (code = getopt_long(argc, argv, "+:h", options, NULL)) != -1;) {
        if (code == 'h')
            print_help();
        else if (code == 'V')
            puts("perfconvd " PERFCONV_VERSION);
        else if (code == ':')
            return error_set(error, -EINVAL, "%s needs a value; see perfconvd --help", argv[optind - 1]);
        else if (code < SETTING)
            return error_set(error, -EINVAL, "unknown option %s; see perfconvd --help",
                             argv[MAX(optind - 1, 1)]);
        else
            params_add(given, settings[code - SETTING].name, optarg ? optarg : "true");
        if (code < SETTING)
            return 0;
    }
    if (optind < argc)
        return error_set(error, -EINVAL, "unexpected argument '%s'; see perfconvd --help", argv[optind]);
    return 1;
}

struct file_reading {
    const param_list *given;
    struct config *config;
    struct error *error;
    bool failed;
};

static int apply_key(struct file_reading *reading, const char *section, const char *name, const char *value)
{
    const struct setting *setting = find_setting(name);
    CLEANUP(config_free) struct config overridden = {0};
    size_t length = strlen(value);

    if (*section)
        return error_set(reading->error, -EINVAL, "this file has no sections; remove [%s]", section);
    if (!setting || !setting->help || setting->field == FIELD(config_file))
        return error_set(reading->error, -EINVAL,
                         "unknown key '%s'; the keys are the options of perfconvd --help", name);

    bool quoted = length >= 2 && value[0] == '"' && value[length - 1] == '"';
    AUTO_FREE char *bare = xstrndup(value + quoted, length - (quoted ? 2 : 0));

    /* The command line replaces the file's list of events or its scope, but only single labels. */
    bool is_scope = setting->field == FIELD(pids) || setting->field == FIELD(cgroups);
    bool replaced = is_scope ? params_get(reading->given, "pid") || params_get(reading->given, "cgroup")
                             : params_get(reading->given, name) && setting->parse != add_label;
    return apply(setting, bare, "", replaced ? &overridden : reading->config, reading->error);
}

static int handle_key(void *context, const char *section, const char *name, const char *value)
{
    struct file_reading *reading = context;

    if (!reading->failed && apply_key(reading, section, name, value) < 0)
        reading->failed = true;
    return !reading->failed;
}

static int read_file(const char *path, bool required, struct file_reading *reading)
{
    CLEANUP(buffer_free) struct buffer contents = {0};
    int r = file_read_path(path, MAX_CONFIG_SIZE, &contents);

    if (r == -ENOENT && !required)
        return 0;
    if (r < 0)
        return error_set(reading->error, -EINVAL, "cannot read the config file %s: %s", path,
                         r == -E2BIG ? "it is larger than 1 MiB" : strerror(-r));
    if (strlen(buffer_text(&contents)) != contents.size)
        return error_set(reading->error, -EINVAL, "%s: it holds NUL bytes; save it as UTF-8", path);

    for (size_t line = 1, start = 0, length; start < contents.size; line++, start += length + 1)
        if ((length = strcspn(buffer_text(&contents) + start, "\n")) > MAX_CONFIG_LINE)
            return error_set(reading->error, -EINVAL, "%s:%zu: the line is longer than 8 KiB", path, line);

    ini_allow_multiline = false;
    ini_stop_on_first_error = true;
    ini_max_line = MAX_CONFIG_LINE + sizeof("\r\n");
    ini_inline_comment_prefixes = "#;";
    int line = ini_parse_string(buffer_text(&contents), handle_key, reading);
    if (line == 0)
        return 0;
    if (!reading->failed)
        error_format(reading->error, "expected `key = value`");
    error_prefix(reading->error, "%s:%d", path, line);
    return -EINVAL;
}

/* off-cpu is not perf's, but naming it as an event means the obvious. */
static void settle_events(struct config *config)
{
    size_t kept = 0;

    VECTOR_FOREACH(name, &config->events) {
        if (text_equal(*name, OFF_CPU_EVENT_NAME)) {
            config->off_cpu = true;
            free(*name);
        } else {
            config->events.items[kept++] = *name;
        }
    }
    config->events.count = kept;
    if (kept == 0)
        add_text("cpu-clock", &config->events);
}

/* The label host is kept apart from the others, and is the host's name unless it was given. */
static void settle_host(struct config *config)
{
    char name[HOST_NAME_MAX + 1] = "localhost";
    param_list others = {0};

    (void)gethostname(name, sizeof(name) - 1);
    config->host = xstrdup(params_get(&config->labels, "host") ?: name);
    VECTOR_FOREACH(label, &config->labels)
        if (!text_equal(label->name, "host"))
            params_add(&others, label->name, label->value);
    params_free(&config->labels);
    config->labels = others;
}

static int load_pyroscope(struct config *config, struct error *error)
{
    int r = endpoint_load(&config->pyroscope, "pyroscope", config->tls_ca, error);

    if (r < 0 || !config->pyroscope_tenant_file)
        return r;
    if (!config->pyroscope.url)
        return error_set(error, -EINVAL, "--pyroscope-tenant-file needs --pyroscope");
    return endpoint_read_secret(config->pyroscope_tenant_file, &config->pyroscope_tenant, error);
}

int config_load(int argc, char **argv, struct config *ret, struct error *error)
{
    CLEANUP(params_free) param_list given = {0};

    *ret = (struct config){
        .store = xstrdup("/var/lib/perfconv"),
        .socket = xstrdup(DEFAULT_SOCKET_PATH),
        .backend = xstrdup("auto"),
        .frequency = 49,
        .runtimes = ALL_RUNTIMES,
        .heap_rate = 1000,
        .limits = {STORE_DEFAULT_SIZE, STORE_DEFAULT_AGE},
        .ship_window = 10 * SECOND,
    };
    int r = read_arguments(argc, argv, &given, error);
    if (r <= 0)
        return r;

    const char *file = params_get(&given, "config");
    if (!params_get(&given, "private"))
        r = read_file(file ? file : DEFAULT_CONFIG_FILE, file,
                      &(struct file_reading){&given, ret, error, false});
    for (size_t i = 0; r >= 0 && i < given.count; i++)
        r = apply(find_setting(given.items[i].name), given.items[i].value, "--", ret, error);
    if (r >= 0)
        r = endpoint_load(&ret->clickhouse, "clickhouse", ret->tls_ca, error);
    if (r >= 0)
        r = load_pyroscope(ret, error);
    if (r >= 0)
        r = endpoint_load(&ret->otlp, "otlp", ret->tls_ca, error);
    if (r >= 0)
        r = scrape_settings_load(&ret->listen, error);
    if (r < 0)
        return r;

    if (ret->import && (!ret->is_private || !ret->title))
        return error_set(error, -EINVAL, "to import a recording, run perfconvctl import");
    settle_events(ret);
    if (!ret->is_private && !ret->no_collect && !ret->no_heap && !ret->heap_socket)
        ret->heap_socket = xasprintf("%s" HEAP_SOCKET_SUFFIX, ret->socket);
    settle_host(ret);
    return kubernetes_settings_load(&ret->kubernetes, ret->host, error) ?: 1;
}

void config_free(struct config *config)
{
    free(config->config_file);
    free(config->store);
    free(config->socket);
    free(config->heap_socket);
    free(config->backend);
    string_vector_free(&config->events);
    vector_free(&config->pids);
    string_vector_free(&config->cgroups);
    params_free(&config->labels);
    free(config->host);
    free(config->debuginfod);
    scrape_settings_free(&config->listen);
    endpoint_free(&config->clickhouse);
    endpoint_free(&config->pyroscope);
    endpoint_free(&config->otlp);
    kubernetes_settings_free(&config->kubernetes);
    free(config->pyroscope_tenant_file);
    free(config->pyroscope_tenant);
    free(config->tls_ca);
    free(config->title);
    free(config->symfs);
    free(config->convert);
    *config = (struct config){0};
}
