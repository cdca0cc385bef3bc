#include "query/analyze/grouping.h"

#include "base/buffer.h"
#include "base/text.h"
#include "model/label_set.h"

static const struct {
    const char *name;
    unsigned detail;
} kinds[] = {
    [BY_FUNCTION] = {"function", DETAIL_STACKS},
    [BY_LINE] = {"line", DETAIL_STACKS},
    [BY_BINARY] = {"binary", DETAIL_STACKS},
    [BY_PROCESS] = {"process", DETAIL_PROCESSES},
    [BY_THREAD] = {"thread", DETAIL_PROCESSES | DETAIL_THREAD_NAMES},
    [BY_COMM] = {"comm", DETAIL_THREAD_NAMES},
    [BY_UNIT] = {LABEL_UNIT, DETAIL_UNITS},
    [BY_CGROUP] = {LABEL_CGROUP, DETAIL_CGROUPS},
    [BY_CONTAINER] = {LABEL_CONTAINER, DETAIL_CONTAINERS},
    [BY_HOST] = {"host", DETAIL_HOSTS},
    [BY_POD] = {LABEL_POD, DETAIL_LABELS},
    [BY_NAMESPACE] = {LABEL_NAMESPACE, DETAIL_LABELS},
    [BY_WAIT] = {"wait", DETAIL_STACKS},
    [BY_LABEL] = {"label:KEY", DETAIL_LABELS},
};

int grouping_parse(const param_list *params, struct grouping *ret, struct error *error)
{
    CLEANUP(buffer_free) struct buffer names = {0};
    const char *text = params_get(params, "by") ?: kinds[BY_FUNCTION].name,
               *label = text_after(text, "label:");

    for (enum grouping_kind kind = 0; kind < ARRAY_SIZE(kinds); kind++) {
        if (kind == BY_LABEL ? label && *label : text_equal(text, kinds[kind].name)) {
            *ret = (struct grouping){kind, label};
            return 0;
        }
        buffer_printf(&names, "%s%s",
                      kind == 0                      ? ""
                      : kind + 1 < ARRAY_SIZE(kinds) ? ", "
                                                     : " or ",
                      kinds[kind].name);
    }
    return error_set(error, -EINVAL, "--by takes %s, not '%.100s'", buffer_text(&names), text);
}

int grouping_fit_selection(struct grouping grouping, struct selection *selection, struct error *error)
{
    if (grouping.kind != BY_WAIT)
        return 0;
    selection->frames = FRAMES_ALL;
    selection->event = selection->event ?: OFF_CPU_EVENT_NAME;
    if (!selection_names_waits(selection))
        return error_set(error, -EINVAL, "--by wait takes the event off-cpu or wall, not '%.100s'",
                         selection->event);
    return 0;
}

/* The grouping for a label that has a field of its own, such as unit; BY_LABEL for any other. */
static enum grouping_kind kind_of_label(const char *key)
{
    static const enum grouping_kind labels[] = {BY_UNIT, BY_CGROUP, BY_CONTAINER, BY_HOST};

    for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
        if (text_equal(key, kinds[labels[i]].name))
            return labels[i];
    return BY_LABEL;
}

struct needs grouping_needs(struct grouping grouping)
{
    return (struct needs){
        .detail =
            kinds[grouping.kind].detail | (grouping.label ? kinds[kind_of_label(grouping.label)].detail : 0),
        .sums = true,
        .sum_use = grouping.kind == BY_FUNCTION ? SUMS_FOR_FUNCTIONS : SUMS_FOR_STACKS,
    };
}

const char *grouping_name_thread(struct grouping grouping, const struct stored_thread *thread)
{
    const char *value = grouping.label ? params_get(&thread->labels->others, grouping.label) : NULL;

    if (value)
        return value;
    switch (grouping.label ? kind_of_label(grouping.label) : grouping.kind) {
    case BY_PROCESS:
        return thread->process->name;
    case BY_THREAD:
    case BY_COMM:
        return thread->name;
    case BY_UNIT:
        return thread->labels->unit;
    case BY_CGROUP:
        return thread->labels->cgroup;
    case BY_CONTAINER:
        return thread->labels->container;
    case BY_POD:
    case BY_NAMESPACE:
        return params_get(&thread->labels->others, kinds[grouping.kind].name) ?: "";
    case BY_HOST:
        return thread->process->host;
    default:
        return "";
    }
}
