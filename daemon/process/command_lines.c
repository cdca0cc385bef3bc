#include "process/command_lines.h"

#include "collect/procfs.h"

#define MAX_COMMAND_LINE (4 * KIB)

/* The pause between tries doubles, since some processes never get one, such as the kernel's. */
struct awaited_line {
    uint32_t pid;
    uint64_t serial;
    int64_t first_try, next_try;
};

void command_lines_free(struct command_lines *lines)
{
    vector_free(&lines->awaited);
}

static bool read_line(const struct command_lines *lines, struct process *process)
{
    CLEANUP(buffer_free) struct buffer arguments = {0};

    /* By now it may have gone on to another program. */
    procfs_read_arguments(process->facts.pid, MAX_COMMAND_LINE, &arguments);
    if (arguments.size == 0 || collector_pending_changes(lines->collector, process->facts.pid).has_exec)
        return false;
    while (arguments.size > 0 && arguments.data[arguments.size - 1] == '\0')
        arguments.size--;
    for (size_t i = 0; i < arguments.size; i++)
        if (arguments.data[i] == '\0')
            arguments.data[i] = ' ';
    replace_string(&process->facts.command_line, buffer_text(&arguments));
    return true;
}

void command_lines_read_early(struct command_lines *lines, struct process *process)
{
    if (!process->described)
        read_line(lines, process);
}

void command_lines_read(struct command_lines *lines, struct process *process, int64_t now)
{
    if (!read_line(lines, process) && !process->facts.command_line)
        vector_push(&lines->awaited,
                    (struct awaited_line){process->facts.pid, process->facts.serial, now, now});
}

static void read_late(const struct command_lines *lines, struct process_table *table, struct process *process)
{
    if (read_line(lines, process) && !lines->traces.amend(lines->traces.context, &process->facts))
        process_table_revise(table, process);
}

void command_lines_tick(struct command_lines *lines, struct process_table *table, int64_t now)
{
    size_t kept = 0;

    VECTOR_FOREACH(awaited, &lines->awaited) {
        struct process *process = hash_map_pointer(&table->processes, awaited->pid);

        if (!process || process->facts.serial != awaited->serial || process->facts.command_line)
            continue;
        if (now >= awaited->next_try) {
            read_late(lines, table, process);
            awaited->next_try = now + (now - awaited->first_try);
        }
        lines->awaited.items[kept++] = *awaited;
    }
    lines->awaited.count = kept;
}
