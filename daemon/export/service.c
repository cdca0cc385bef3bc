#include "export/service.h"

#include <ctype.h>
#include <stdio.h>

#include "base/text.h"
#include "model/cgroup_path.h"

/* As in sshd@12-10.0.0.1:22-10.0.0.2:4711.service, but not postgresql@15-main.service. */
static bool is_of_connection(const char *unit)
{
    const char *instance = strchr(unit, '@');
    size_t digits = instance ? strspn(instance + 1, "0123456789") : 0;

    return digits > 0 && instance[1 + digits] == '-' &&
           (isdigit((uint8_t)instance[2 + digits]) || strchr(instance, ':'));
}

bool unit_is_transient(const char *unit)
{
    if (text_ends_with(unit, ".scope"))
        return !text_equal(unit, "init.scope") && !text_after(unit, "machine-");
    return text_after(unit, "run-") || is_of_connection(unit);
}

char *service_name(const struct stored_thread *thread)
{
    const struct stored_labels *labels = thread->labels;
    const struct stored_process *process = thread->process;
    const char *namespace = params_get(&labels->others, LABEL_NAMESPACE);
    const char *container = is_container_id(labels->container) ? "" : labels->container;

    if (namespace && *container && params_get(&labels->others, LABEL_POD))
        return xasprintf("%s/%s", namespace, container);
    if (*labels->unit && !unit_is_transient(labels->unit))
        return xstrdup(labels->unit);

    /* The kernel numbers its threads, as in kworker/u16:3. */
    size_t length = *process->executable ? strlen(process->name) : strcspn(process->name, "/");
    return length > 0 ? xstrndup(process->name, length) : xstrdup("unknown");
}

bool event_is_main_clock(const struct survey *survey, const struct stored_event *event)
{
    for (size_t i = 0; i < survey->event_count; i++)
        if (event_is_cpu_time(survey->events[i]) && strcmp(survey->events[i]->name, event->name) < 0)
            return false;
    return event_is_cpu_time(event);
}

void make_identifier(char *identifier, size_t size, const char *text)
{
    bool reserved = isdigit((uint8_t)text[0]) || (!isalnum((uint8_t)text[0]) && !isalnum((uint8_t)text[1]));

    snprintf(identifier, size, "%s%s", reserved ? "x" : "", text);
    for (char *next = identifier; *next; next++)
        if (!isalnum((uint8_t)*next))
            *next = '_';
}
