/* The table of commands. A command is one file that defines a struct command, and one row in main.c. */
#pragma once

#include "base/params.h"

enum option_kind {
    OPTION_LOCAL,     /* for the client alone */
    OPTION_SENT,      /* becomes the request's parameter of the same name */
    OPTION_TIME,      /* likewise, once read in the client's time zone */
    OPTION_SIDE_FILE, /* names a file, which becomes the request's body; the parameter has its name */
};

struct option_spec {
    const char *name;
    const char *value; /* what --help calls it; NULL for a flag */
    const char *help;
    enum option_kind kind;
    char letter;
    bool repeats;
};

struct arguments {
    const struct command *command;
    param_list options;      /* by long name, in order; a flag's value is empty */
    VECTOR(char *) operands; /* borrowed from argv, and followed by NULL */
};

struct command {
    const char *name;
    const char *synopsis; /* what follows the name */
    const char *summary;
    const char *details;
    const struct option_spec *options;      /* ending with an empty one; may be NULL */
    const struct option_spec *more_options; /* likewise, if those are another command's */
    bool takes_selection;
    size_t most_operands; /* SIZE_MAX if they are a command line, whose options are its own */

    /* Returns an exit status, or a negative errno value and a message. */
    int (*run)(const struct arguments *arguments, struct error *error);
};

enum {
    EXIT_USAGE = 2
};

extern const struct command command_calls, command_check, command_convert, command_diff, command_explain,
    command_export, command_import, command_list, command_record, command_source, command_status,
    command_symbolize, command_top, command_ui;
