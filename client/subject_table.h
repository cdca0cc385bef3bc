/* The last columns of the tables of top and diff, which say what each row is about. */
#pragma once

#include <jansson.h>

#include "client/table.h"

/* The help of --by. */
#define GROUPINGS_HELP                                            \
    "function   by name, with inlined ones apart (the default)\n" \
    "line       by source line\n"                                 \
    "binary     by file\n"                                        \
    "process    by process\n"                                     \
    "thread     by thread\n"                                      \
    "comm       by the names of threads\n"                        \
    "unit       by systemd unit\n"                                \
    "cgroup     by cgroup\n"                                      \
    "container  by container\n"                                   \
    "pod        by Kubernetes pod\n"                              \
    "namespace  by Kubernetes namespace\n"                        \
    "host       by the label host\n"                              \
    "wait       by kind of wait: lock, disk, network, poll,\n"    \
    "           sleep, child or other\n"                          \
    "label:KEY  by the values of a label"

/* Whether the reply's rows are of frames, whose self and total costs differ. */
bool subjects_have_totals(const json_t *reply);

/* What to call each row of the reply. */
void subjects_name(const json_t *reply, string_vector *ret);

/* expendable is for the column of a function's binary. */
void subjects_add_columns(struct table *table, const json_t *reply, unsigned expendable);
void subjects_add_cells(struct table *table, const json_t *reply, const json_t *row, const char *name);
