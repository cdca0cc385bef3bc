#include "export/otlp/otlp_resource.h"

#include "base/text.h"
#include "export/otlp/otlp_fields.h"
#include "export/service.h"
#include "model/cgroup_path.h"

#define PID_KEY "process.pid"

static void add_attribute(struct buffer *resource, const char *key, const char *text, uint64_t number)
{
    CLEANUP(buffer_free) struct buffer attribute = {0};

    protobuf_add_text(&attribute, ATTRIBUTE_KEY, key);
    otlp_add_value(&attribute, text, number);
    protobuf_move_bytes(resource, RESOURCE_ATTRIBUTES, &attribute);
}

/* A key may be there only once. */
static void offer(param_list *attributes, const char *key, const char *value)
{
    if (value && *value && !params_get(attributes, key) && !text_equal(key, PID_KEY))
        params_add(attributes, key, value);
}

static const char *key_of_label(const char *name)
{
    return text_equal(name, LABEL_POD)            ? "k8s.pod.name"
           : text_equal(name, LABEL_NAMESPACE)    ? "k8s.namespace.name"
           : text_equal(name, LABEL_CONTAINER_ID) ? "container.id"
                                                  : name;
}

/* Labels come first, so that a program can choose its service.name. */
void otlp_resource_encode(const struct stored_thread *thread, struct buffer *resource)
{
    const struct stored_labels *labels = thread->labels;
    const struct stored_process *process = thread->process;
    CLEANUP(params_free) param_list attributes = {0};
    AUTO_FREE char *service = service_name(thread);
    struct pod_place pod;
    bool in_pod = cgroup_path_find_pod(labels->cgroup, &pod);

    VECTOR_FOREACH(label, &labels->others)
        offer(&attributes, key_of_label(label->name), label->value);
    offer(&attributes, "service.name", service);
    offer(&attributes, "host.name", process->host);
    offer(&attributes, "process.executable.name",
          *process->executable ? text_base_name(process->executable) : process->name);
    offer(&attributes, "process.executable.path", process->executable);
    offer(&attributes, "process.title", process->name);
    offer(&attributes, "process.linux.cgroup", labels->cgroup);
    offer(&attributes, "systemd.unit", labels->unit);
    offer(&attributes, "k8s.pod.uid", pod.uid);
    offer(&attributes,
          is_container_id(labels->container) ? "container.id"
          : in_pod                           ? "k8s.container.name"
                                             : "container.name",
          labels->container);
    VECTOR_FOREACH(attribute, &attributes)
        add_attribute(resource, attribute->name, attribute->value, 0);
    if (process->pid > 0)
        add_attribute(resource, PID_KEY, NULL, process->pid);
}
