#include "query/selection.h"

#include "base/time_text.h"
#include "model/event.h"

bool selection_has_param(const char *name)
{
    static const char *const names[] = {"since",     "until",  "run",    "all",      "pid",
                                        "tid",       "comm",   "binary", "unit",     "cgroup",
                                        "container", "event",  "label",  "fleet",    "through",
                                        "without",   "frames", "pod",    "namespace"};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (text_equal(name, names[i]))
            return true;
    return false;
}

static bool may_repeat(const char *name)
{
    return text_equal(name, "pid") || text_equal(name, "tid") || text_equal(name, "label") ||
           text_equal(name, "through") || text_equal(name, "without");
}

static int add_id(const struct param *param, u32_vector *ids, struct error *error)
{
    uint64_t id;

    if (parse_unsigned(param->value, UINT32_MAX, &id) < 0)
        return error_set(error, -EINVAL, "--%s takes a number, not '%s'", param->name, param->value);
    vector_push(ids, (uint32_t)id);
    return 0;
}

static int add_label(const char *text, param_list *labels, struct error *error)
{
    const char *equals = strchr(text, '=');

    if (!equals || equals == text)
        return error_set(error, -EINVAL, "--label takes KEY=VALUE, not '%s'", text);
    AUTO_FREE char *key = xstrndup(text, (size_t)(equals - text));
    params_add(labels, key, equals + 1);
    return 0;
}

static int add_glob(const struct param *param, glob_list *globs, struct error *error)
{
    if (globs->count == SELECTION_MAX_FUNCTIONS)
        return error_set(error, -EINVAL, "--%s can be given at most %d times", param->name,
                         SELECTION_MAX_FUNCTIONS);
    vector_push(globs, param->value);
    return 0;
}

static int set_flag(const struct param *param, bool *flag, struct error *error)
{
    *flag = true;
    if (*param->value && parse_boolean(param->value, flag) < 0)
        return error_set(error, -EINVAL, "--%s takes no value, true or false, not '%s'", param->name,
                         param->value);
    return 0;
}

static int parse_param(const struct param *param, int64_t now, struct selection *selection,
                       struct error *error)
{
    if (text_equal(param->name, "all"))
        return set_flag(param, &selection->all, error);
    if (text_equal(param->name, "fleet"))
        return set_flag(param, &selection->fleet, error);
    if (!*param->value)
        return error_set(error, -EINVAL, "--%s needs a value", param->name);
    if (text_equal(param->name, "since"))
        return parse_time(param->value, now, &selection->since, error);
    if (text_equal(param->name, "until"))
        return parse_time(param->value, now, &selection->until, error);
    if (text_equal(param->name, "pid"))
        return add_id(param, &selection->pids, error);
    if (text_equal(param->name, "tid"))
        return add_id(param, &selection->tids, error);
    if (text_equal(param->name, "label"))
        return add_label(param->value, &selection->labels, error);
    if (text_equal(param->name, "through"))
        return add_glob(param, &selection->through, error);
    if (text_equal(param->name, "without"))
        return add_glob(param, &selection->without, error);
    return 0;
}

int selection_parse(const param_list *params, int64_t now, struct selection *ret, struct error *error)
{
    CLEANUP(selection_free) struct selection selection = SELECTION_DEFAULT;
    uint64_t run = 0;
    size_t frames = FRAMES_ALL;
    int r;

    VECTOR_FOREACH(param, params) {
        if (!selection_has_param(param->name))
            continue;
        /* Letting the last one win would silently answer another question. */
        if (!may_repeat(param->name) && params_get(params, param->name) != param->value)
            return error_set(error, -EINVAL, "--%s can be given only once", param->name);
        r = parse_param(param, now, &selection, error);
        if (r < 0)
            return r;
    }
    r = params_unsigned(params, "run", 1, UINT32_MAX, &run, error);
    if (r >= 0)
        r = params_choice(params, "frames", (const char *const[]){"all", "app", NULL}, &frames, error);
    if (r < 0)
        return r;
    if (selection.since >= selection.until)
        return error_set(error, -EINVAL, "--since (%s) is not before --until (%s)",
                         format_time(selection.since).text, format_time(selection.until).text);

    selection.run = (uint32_t)run;
    selection.frames = (enum frames)frames;
    selection.comm = params_get(params, "comm");
    selection.binary = params_get(params, "binary");
    selection.unit = params_get(params, "unit");
    selection.container = params_get(params, "container");
    selection.pod = params_get(params, "pod");
    selection.namespace = params_get(params, "namespace");
    selection.cgroup = params_get(params, "cgroup");
    selection.event = params_get(params, "event");
    *ret = selection;
    selection = SELECTION_DEFAULT;
    return 0;
}

bool selection_is_of_wall_time(const struct selection *selection)
{
    return selection->event && text_equal(selection->event, WALL_EVENT_NAME);
}

bool selection_names_waits(const struct selection *selection)
{
    return selection_is_of_wall_time(selection) ||
           (selection->event && text_equal(selection->event, OFF_CPU_EVENT_NAME));
}

bool selection_has_filters(const struct selection *selection)
{
    return selection->pids.count > 0 || selection->tids.count > 0 || selection->comm || selection->binary ||
           selection->unit || selection->cgroup || selection->container || selection->pod ||
           selection->namespace || selection->through.count > 0 || selection->without.count > 0;
}

static bool ids_equal(const u32_vector *a, const u32_vector *b)
{
    return a->count == b->count &&
           (a->count == 0 || memcmp(a->items, b->items, a->count * sizeof(*a->items)) == 0);
}

static bool globs_equal(const char *a, const char *b)
{
    return text_equal(a ?: "", b ?: "");
}

static bool glob_lists_equal(const glob_list *a, const glob_list *b)
{
    bool equal = a->count == b->count;

    for (size_t i = 0; equal && i < a->count; i++)
        equal = text_equal(a->items[i], b->items[i]);
    return equal;
}

bool selection_filters_equal(const struct selection *a, const struct selection *b)
{
    return ids_equal(&a->pids, &b->pids) && ids_equal(&a->tids, &b->tids) && globs_equal(a->comm, b->comm) &&
           globs_equal(a->binary, b->binary) && globs_equal(a->unit, b->unit) &&
           globs_equal(a->cgroup, b->cgroup) && globs_equal(a->container, b->container) &&
           globs_equal(a->pod, b->pod) && globs_equal(a->namespace, b->namespace) &&
           glob_lists_equal(&a->through, &b->through) && glob_lists_equal(&a->without, &b->without);
}

bool selection_labels_equal(const struct selection *a, const struct selection *b)
{
    VECTOR_FOREACH(label, &a->labels)
        if (!text_equal(label->value, params_get(&b->labels, label->name) ?: ""))
            return false;
    return a->labels.count == b->labels.count;
}

bool selection_is_start_of_id(const char *container)
{
    const size_t fewest_digits = 4;

    return strlen(container) >= fewest_digits && !container[strspn(container, "0123456789abcdef")];
}

void selection_free(struct selection *selection)
{
    vector_free(&selection->pids);
    vector_free(&selection->tids);
    params_free(&selection->labels);
    vector_free(&selection->through);
    vector_free(&selection->without);
}
