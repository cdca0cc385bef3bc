#include "process/own_labels.h"

#include "base/clock.h"
#include "base/file.h"
#include "collect/procfs.h"
#include "host/host.h"

#define MAX_OWN_LABELS 8

/* An environment is empty until exec has finished, but may also be empty for good. */
#define MAX_EARLY_TRIES 4
#define MAX_TRIES 8

/* Beyond this, programs wait for their first sample, unless the one that started them had labels. */
#define MAX_EARLY_READS 100 /* a second */

static char *trim(char *text)
{
    static const char blanks[] = " \t\r\n";
    size_t length = strlen(text);

    while (length > 0 && strchr(blanks, text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, blanks);
}

static bool add_label(char *entry, param_list *labels)
{
    const char *name = trim(strsep(&entry, "=")), *value = entry ? trim(entry) : "";

    if (!label_is_valid(name, value) || label_is_reserved(name) ||
        (labels->count == MAX_OWN_LABELS && !params_get(labels, name)))
        return false;
    params_set(labels, name, value);
    return true;
}

/* Returns how many entries it refused. */
static uint64_t parse(struct buffer *text, param_list *labels)
{
    bool is_cut = text->size >= HOST_MAX_LABELS_TEXT;
    uint64_t refused = 0;

    for (char *rest = buffer_text(text); rest;) {
        char *entry = trim(strsep(&rest, ","));

        refused += (is_cut && !rest) || (*entry && !add_label(entry, labels));
    }
    return refused;
}

static void report(const struct own_labels_reader *reader, const struct process *process,
                   enum problem problem, uint64_t count)
{
    reader->traces.problem(reader->traces.context, problem, process->facts.executable ?: "", count);
}

static void try_reading(const struct own_labels_reader *reader, struct process_table *table,
                        struct process *process)
{
    AUTO_CLOSE int fd = host_open_labels(process->facts.pid);
    CLEANUP(buffer_free) struct buffer text = {0};
    CLEANUP(params_free) param_list labels = {0};

    process->own.tries++;
    if (fd == -EAGAIN && process->own.tries == MAX_TRIES)
        fd = -ENODATA;
    if (fd == -ETIMEDOUT || (fd == -EAGAIN && procfs_is_running(process->facts.pid)))
        return;

    /* It has ended, or what was read may be of the program that follows it. */
    process->own.tries = MAX_TRIES;
    if ((fd < 0 && fd != -ENODATA) ||
        (reader->collector && collector_pending_changes(reader->collector, process->facts.pid).has_exec))
        return;

    process->own.are_expected = false;
    if (fd < 0 || file_read_all(fd, HOST_MAX_LABELS_TEXT, &text) < 0)
        return;

    uint64_t refused = parse(&text, &labels);
    if (refused > 0)
        report(reader, process, PROBLEM_LABEL_REFUSED, refused);
    if (labels.count > 0)
        process_table_set_own_labels(table, process, &labels);
}

bool own_labels_at_mapping(struct own_labels_reader *reader, struct process_table *table,
                           struct process *process, int64_t now)
{
    if (process->own.tries >= MAX_EARLY_TRIES || !process->in_exec)
        return false;
    if (now / SECOND != reader->second) {
        reader->second = now / SECOND;
        reader->early_reads = 0;
    }
    if (process->own.are_expected || reader->early_reads++ < MAX_EARLY_READS)
        try_reading(reader, table, process);
    return process->own.tries == MAX_TRIES;
}

void own_labels_at_sample(struct own_labels_reader *reader, struct process_table *table,
                          struct process *process)
{
    if (process->own.tries < MAX_TRIES)
        try_reading(reader, table, process);
    if (process->own.are_expected && process->own.tries == MAX_TRIES) {
        report(reader, process, PROBLEM_LABELS_UNREAD, 1);
        process->own.are_expected = false;
    }
}
