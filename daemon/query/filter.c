#include "query/filter.h"

#include <fnmatch.h>

#include "base/text.h"
#include "model/event.h"
#include "model/label_set.h"

bool filter_matches(const char *glob, const char *text)
{
    if (!glob || text_equal(glob, text) || fnmatch(glob, text, 0) == 0)
        return true;

    AUTO_FREE char *shown = xstrdup(text);
    text_make_printable(shown);
    return !text_equal(shown, text) && (text_equal(glob, shown) || fnmatch(glob, shown, 0) == 0);
}

static bool is_listed(const u32_vector *wanted, int64_t id)
{
    VECTOR_FOREACH(one, wanted)
        if (*one == id)
            return true;
    return wanted->count == 0;
}

static bool is_unit(const char *wanted, const char *unit)
{
    const char *rest = text_after(unit, wanted);

    return filter_matches(wanted, unit) || (rest && text_equal(rest, ".service"));
}

static bool is_container(const char *wanted, const char *container)
{
    return *container && (filter_matches(wanted, container) ||
                          (strlen(container) == CONTAINER_ID_DIGITS && selection_is_start_of_id(wanted) &&
                           text_after(container, wanted)));
}

const char *filter_daemon_label(const struct segment *segment, const char *name)
{
    if (text_equal(name, "host"))
        return segment->info.host && *segment->info.host ? segment->info.host : NULL;
    VECTOR_FOREACH(label, &segment->labels)
        if (text_equal(label->name, name))
            return label->value;
    return NULL;
}

static bool has_label(const struct segment *segment, const struct thread_row *thread,
                      const struct param *wanted)
{
    const struct process_row *process = &segment->processes.items[thread->process - 1];
    const char *value = text_equal(wanted->name, "host") && *process->host
                            ? process->host
                            : filter_daemon_label(segment, wanted->name);

    if (value)
        return text_equal(value, wanted->value);
    return *wanted->value && text_equal(wanted->value, segment_thread_label(segment, thread, wanted->name));
}

bool filter_has_labels(const struct selection *selection, const struct segment *segment,
                       const struct thread_row *thread)
{
    VECTOR_FOREACH(label, &selection->labels)
        if (!has_label(segment, thread, label))
            return false;
    return true;
}

bool filter_accepts_labels(const struct selection *selection, const struct segment *segment)
{
    VECTOR_FOREACH(thread, &segment->threads)
        if (filter_has_labels(selection, segment, thread))
            return true;
    return false;
}

/* cycles also selects cycles:u, whose modifier the user may never have typed. */
static bool is_named(const struct event_row *event, const char *name)
{
    const char *rest = name ? text_after(event->name, name) : "";

    return rest && (!*rest || (*rest == ':' && !rest[1 + strspn(rest + 1, "ukhpPGHISDWe")]));
}

/* Wall time is off-CPU time plus one CPU clock, since two would count the same time twice. A segment without
 * off-CPU time has no wall time. */
static bool is_part_of_wall_time(const struct segment *segment, const struct event_row *event)
{
    const struct event_row *clock = NULL;
    const char *covered = segment->info.covered_events;
    bool has_waits = covered && *covered && segment_covers_event(&segment->info, OFF_CPU_EVENT_NAME);

    VECTOR_FOREACH(row, &segment->events) {
        has_waits |= row->kind == EVENT_OFF_CPU;
        if (row->kind == EVENT_COUNTER && row->unit == UNIT_NANOSECONDS &&
            (!clock || strcmp(row->name, clock->name) < 0))
            clock = row;
    }
    return event->kind == EVENT_OFF_CPU || (has_waits && clock && clock->id == event->id);
}

const struct event_row *filter_event(const struct selection *selection, const struct segment *segment,
                                     const struct event_row *event)
{
    static const struct event_row wall = {0, WALL_EVENT_NAME, EVENT_WALL, UNIT_NANOSECONDS};

    if (selection_is_of_wall_time(selection))
        return is_part_of_wall_time(segment, event) ? &wall : NULL;
    return is_named(event, selection->event) ? event : NULL;
}

/* The id of a container that has a name is no match for a glob: a* would find one container in sixteen. */
static bool is_in_container(const char *wanted, const struct segment *segment,
                            const struct thread_row *thread)
{
    return !wanted || is_container(wanted, segment_thread_label(segment, thread, LABEL_CONTAINER)) ||
           (selection_is_start_of_id(wanted) &&
            text_after(segment_thread_label(segment, thread, LABEL_CONTAINER_ID), wanted));
}

static bool label_matches(const char *glob, const struct segment *segment, const struct thread_row *thread,
                          const char *name)
{
    if (!glob)
        return true;

    const char *value = filter_daemon_label(segment, name) ?: segment_thread_label(segment, thread, name);
    return *value && filter_matches(glob, value);
}

bool filter_accepts_thread(const struct selection *selection, const struct segment *segment,
                           const struct thread_row *thread)
{
    const struct process_row *process = &segment->processes.items[thread->process - 1];

    return filter_has_labels(selection, segment, thread) && is_listed(&selection->pids, process->pid) &&
           is_listed(&selection->tids, thread->tid) &&
           (filter_matches(selection->comm, thread->name) ||
            filter_matches(selection->comm, process->name)) &&
           (!selection->unit ||
            is_unit(selection->unit, segment_thread_label(segment, thread, LABEL_UNIT))) &&
           is_in_container(selection->container, segment, thread) &&
           label_matches(selection->pod, segment, thread, LABEL_POD) &&
           label_matches(selection->namespace, segment, thread, LABEL_NAMESPACE) &&
           (!selection->cgroup ||
            filter_matches(selection->cgroup, segment_thread_label(segment, thread, LABEL_CGROUP)));
}

bool filter_accepts_leaf(const struct selection *selection, const struct binary_row *binary)
{
    bool whole_path = selection->binary && strchr(selection->binary, '/');

    return filter_matches(selection->binary, whole_path ? binary->path : text_base_name(binary->path));
}
