#include "client/arguments.h"

#include <stdio.h>

#include "base/text.h"
#include "protocol/protocol.h"

static const struct option_spec common_options[] = {
    {"socket", "PATH",
     .help = "the daemon's socket (default: $PERFCONV_SOCKET, else\n" DEFAULT_SOCKET_PATH ")"},
    {"store", "DIR", .help = "use this store, segment or exported store; needs no running daemon"},
    {"help", .letter = 'h', .help = "show this help"},
    {"version", .help = "show the version"},
    {0},
};

static const struct option_spec selection_options[] = {
    {"since", "T", "samples from this time on", .kind = OPTION_TIME},
    {"until", "T", "samples before this time", .kind = OPTION_TIME},
    {"run", "N", "one run of a recorded store", .kind = OPTION_SENT},
    {"all", NULL, "the whole store", .kind = OPTION_SENT},
    {"pid", "N", "this process; repeat for any of several", .kind = OPTION_SENT, .repeats = true},
    {"tid", "N", "this thread; repeat for any of several", .kind = OPTION_SENT, .repeats = true},
    {"comm", "GLOB", "the name of the thread, or of its process", .kind = OPTION_SENT},
    {"binary", "GLOB", "the leaf frame's file: its base name, or path if GLOB has a /", .kind = OPTION_SENT},
    {"unit", "NAME", "a systemd unit; .service may be left out", .kind = OPTION_SENT},
    {"cgroup", "GLOB", "the cgroup's path", .kind = OPTION_SENT},
    {"container", "GLOB", "a container's name, or its id or the start of that", .kind = OPTION_SENT},
    {"pod", "GLOB", "a Kubernetes pod's name", .kind = OPTION_SENT},
    {"namespace", "NAME", "a Kubernetes namespace", .kind = OPTION_SENT},
    {"label", "KEY=VALUE", "a label, such as host; repeat for all of several", .kind = OPTION_SENT,
     .repeats = true},
    {"through", "GLOB", "stacks that hold such a function; repeat for all of several", .kind = OPTION_SENT,
     .repeats = true},
    {"without", "GLOB", "stacks that hold no such function; repeatable", .kind = OPTION_SENT,
     .repeats = true},
    {"frames", "all|app", "app leaves out the kernel, the C library and language runtimes",
     .kind = OPTION_SENT},
    {"event", "NAME", "one event; wall is CPU time and off-cpu together", .kind = OPTION_SENT},
    {"fleet", NULL, "of all hosts, from the daemon's ClickHouse store", .kind = OPTION_SENT},
    {0},
};

static const char selection_details[] =
    "T is 10m (ago), 03:10, 'yesterday 03:10', '2026-12-24 03:10:05', RFC 3339 or @UNIXSECONDS.\n"
    "Without --since, --run or --all: the last run of a recorded store, or a daemon's last 15 minutes.\n";

/* Finds by letter if name is NULL. */
static const struct option_spec *find(const struct command *command, const char *name, char letter)
{
    const struct option_spec *groups[] = {
        command ? command->options : NULL,
        command ? command->more_options : NULL,
        command && command->takes_selection ? selection_options : NULL,
        common_options,
    };

    for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
        for (const struct option_spec *option = groups[i]; option && option->name; option++)
            if (name ? text_equal(option->name, name) : option->letter == letter)
                return option;
    return NULL;
}

const struct option_spec *option_find(const struct command *command, const char *name)
{
    return find(command, name, '\0');
}

static int refuse(const struct command *command, const char *what, const char *word, struct error *error)
{
    return error_set(error, -EINVAL, "%s '%s'; see perfconvctl %s%s--help", what, word,
                     command ? command->name : "", command ? " " : "");
}

/* Takes --name, --name=VALUE, --name VALUE, -x, -xVALUE or -x VALUE, and returns how many words that was.
 * getopt_long() would also take abbreviations, which each new option could break. */
static int parse_option(struct arguments *arguments, const char *word, const char *next, struct error *error)
{
    const char *long_name = text_after(word, "--");
    const char *end = long_name ? strchrnul(long_name, '=') : word + 2;
    const char *value = *end ? end + (long_name != NULL) : NULL;
    AUTO_FREE char *name = long_name ? xstrndup(long_name, (size_t)(end - long_name)) : NULL;
    const struct option_spec *option = find(arguments->command, name, word[1]);

    if (!option)
        return refuse(arguments->command, "unknown option", word, error);
    if (!option->value && value)
        return error_set(error, -EINVAL, "--%s takes no value", option->name);
    bool takes_next = option->value && !value;
    if (takes_next)
        value = next;
    if (option->value && (!value || !*value))
        return error_set(error, -EINVAL, "--%s needs a value: --%s %s", option->name, option->name,
                         option->value);
    if (option->value && !option->repeats && params_get(&arguments->options, option->name))
        return error_set(error, -EINVAL, "--%s can be given only once", option->name);

    if (option->repeats)
        params_add(&arguments->options, option->name, value ? value : "");
    else
        params_set(&arguments->options, option->name, value ? value : "");
    return 1 + takes_next;
}

int arguments_parse(struct arguments *arguments, int argc, char **argv, struct error *error)
{
    size_t most_operands = arguments->command ? arguments->command->most_operands : SIZE_MAX;
    bool options_ended = false;

    arguments->operands.count = 0;
    for (int i = 1, used; i < argc; i += used) {
        used = 1;
        if (options_ended || argv[i][0] != '-' || !argv[i][1]) {
            if (arguments->operands.count == most_operands)
                return refuse(arguments->command, "unexpected argument", argv[i], error);
            vector_push(&arguments->operands, argv[i]);
            options_ended |= most_operands == SIZE_MAX;
        } else if (text_equal(argv[i], "--")) {
            options_ended = true;
        } else if ((used = parse_option(arguments, argv[i], argv[i + 1], error)) < 0) {
            return used;
        }
    }
    vector_push(&arguments->operands, NULL);
    arguments->operands.count--;
    return 0;
}

void arguments_free(struct arguments *arguments)
{
    params_free(&arguments->options);
    vector_free(&arguments->operands);
}

static void print_group(const char *title, const struct option_spec *options)
{
    enum {
        HELP_COLUMN = 28
    };

    printf("\n%s:\n", title);
    for (const struct option_spec *option = options; option->name; option++) {
        int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");

        width += printf("--%s %s", option->name, option->value ? option->value : "");
        for (const char *line = option->help; *line; width = 0) {
            size_t length = strcspn(line, "\n");

            printf("%*s%.*s\n", MAX(HELP_COLUMN - width, 1), "", (int)length, line);
            line += length + (line[length] != '\0');
        }
    }
}

void options_print(const struct command *command)
{
    if (command && command->options)
        print_group("Options", command->options);
    if (command && command->more_options)
        print_group("More options", command->more_options);
    if (command && command->takes_selection) {
        print_group("SELECTION (all optional; a sample must match all that are given)", selection_options);
        printf("\n%s", selection_details);
    }
    print_group("Common options", common_options);
}
