#include "kubernetes/settings.h"

#include "model/label_set.h"

#define DEFAULT_LOGS "/var/log"
#define MAX_POD_LABELS 16
#define MAX_KEY_SIZE 317 /* a prefix of 253, a slash and a name of 63 */

const char *kubernetes_settings_add_label(struct kubernetes_settings *settings, const char *key)
{
    size_t length = strspn(key, LABEL_NAME_CHARACTERS "/");

    if (length == 0 || key[length] || length > MAX_KEY_SIZE)
        return "the key of a pod's label, such as app.kubernetes.io/name";
    if (label_is_reserved(key))
        return "a key that is not one of perfconv's own";
    vector_push(&settings->pod_labels, xstrdup(key));
    return settings->pod_labels.count <= MAX_POD_LABELS ? NULL : "at most 16 keys in all";
}

int kubernetes_settings_load(struct kubernetes_settings *settings, const char *host, struct error *error)
{
    bool has_labels = settings->pod_labels.count > 0;

    if (!settings->enabled && (settings->logs || settings->api.url || has_labels))
        return error_set(error, -EINVAL, "--%s needs --kubernetes",
                         has_labels       ? "pod-label"
                         : settings->logs ? "kubernetes-logs"
                                          : "kubernetes-api");
    if (!settings->api.url && (has_labels || settings->ca_file || settings->node))
        return error_set(error, -EINVAL, "--%s needs --kubernetes-api",
                         has_labels       ? "pod-label"
                         : settings->node ? "kubernetes-node"
                                          : "kubernetes-api-ca");
    if (settings->api.url && !has_labels)
        return error_set(error, -EINVAL,
                         "--kubernetes-api is only asked for labels; choose some with --pod-label");
    settings->logs = settings->logs ?: xstrdup(DEFAULT_LOGS);
    settings->node = settings->node ?: xstrdup(host);
    return endpoint_load(&settings->api, "kubernetes-api", settings->ca_file, error);
}

void kubernetes_settings_free(struct kubernetes_settings *settings)
{
    free(settings->logs);
    endpoint_free(&settings->api);
    free(settings->ca_file);
    free(settings->node);
    string_vector_free(&settings->pod_labels);
}
