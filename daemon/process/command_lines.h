/* Reads the command lines of processes. A process has none in the middle of exec, and may never be sampled
 * again, so one that is missing is tried again later. */
#pragma once

#include "collect/collector.h"
#include "process/process_table.h"

struct command_lines {
    struct collector *collector;
    struct trace_sink traces; /* which are amended with a late one */
    VECTOR(struct awaited_line) awaited;
};

void command_lines_free(struct command_lines *lines);

/* For a program that has just started, and may have ended by the time its first sample is read. */
void command_lines_read_early(struct command_lines *lines, struct process *process);

/* For a process's first sample. */
void command_lines_read(struct command_lines *lines, struct process *process, int64_t now);

/* Call it before traces are committed. */
void command_lines_tick(struct command_lines *lines, struct process_table *table, int64_t now);
