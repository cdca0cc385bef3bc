/* perfconvctl: asks a perfconvd, and shows or saves the answer. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "client/arguments.h"

static const struct command *const commands[] = {
    &command_status, &command_record,  &command_import, &command_export,    &command_convert,
    &command_list,   &command_check,   &command_top,    &command_calls,     &command_source,
    &command_diff,   &command_explain, &command_ui,     &command_symbolize,
};

static void print_help(const struct command *command)
{
    if (command) {
        printf("Usage: perfconvctl %s %s\n\n%s.\n%s", command->name, command->synopsis, command->summary,
               command->details);
        options_print(command);
        return;
    }
    printf("Usage: perfconvctl [--socket PATH | --store DIR] COMMAND ...\n\n"
           "Records profiles, and reads those of perfconvd.\n\nCommands:\n");
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        printf("  %-10s %s\n", commands[i]->name, commands[i]->summary);
    options_print(NULL);
    printf("\nperfconvctl COMMAND --help explains a command.\n"
           "Exit status: 0 done; 1 failed, or nothing matched; 2 usage.\n");
}

static int find_command(const char *name, const struct command **ret, struct error *error)
{
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        if (text_equal(commands[i]->name, name)) {
            *ret = commands[i];
            return 0;
        }
    return error_set(error, -EINVAL, "unknown command '%s'; see perfconvctl --help", name);
}

static int parse_command_line(int argc, char **argv, struct arguments *arguments, struct error *error)
{
    int r = arguments_parse(arguments, argc, argv, error);
    int left = (int)arguments->operands.count;

    if (r < 0 || left == 0)
        return r;
    r = find_command(arguments->operands.items[0], &arguments->command, error);
    return r < 0 ? r : arguments_parse(arguments, left, argv + argc - left, error);
}

static int run(int argc, char **argv, struct error *error)
{
    CLEANUP(arguments_free) struct arguments arguments = {0};
    int r = parse_command_line(argc, argv, &arguments, error);

    if (r < 0)
        return r;
    if (params_flag(&arguments.options, "help")) {
        print_help(arguments.command);
        return 0;
    }
    if (params_flag(&arguments.options, "version")) {
        puts("perfconvctl " PERFCONV_VERSION);
        return 0;
    }
    if (!arguments.command)
        return error_set(error, -EINVAL, "no command was given; see perfconvctl --help");
    if (params_get(&arguments.options, "socket") && params_get(&arguments.options, "store"))
        return error_set(error, -EINVAL, "give --socket or --store, not both");
    return arguments.command->run(&arguments, error);
}

/* Otherwise a socket could take the number of a closed stream, and receive what is meant for the user. */
static void occupy_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            (void)open("/dev/null", O_RDONLY | O_CLOEXEC);
}

int main(int argc, char **argv)
{
    struct error error = {""};

    occupy_closed_streams();
    log_setup("perfconvctl", LOG_LEVEL_INFO);

    int r = run(argc, argv, &error);
    if (r >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
        r = error_set(&error, -EIO, "cannot write to standard output: %s", strerror(errno));
    if (r >= 0)
        return r;
    if (*error.message) /* a private daemon that fails says why itself */
        log_error("%s", error.message);
    return r == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
}
