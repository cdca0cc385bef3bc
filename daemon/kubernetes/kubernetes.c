#include "kubernetes/kubernetes.h"

#include "kubernetes/log_folder.h"
#include "kubernetes/pod_watch.h"
#include "process/pods.h"
#include "serve/json.h"

struct kubernetes {
    struct log_folder logs;
    struct pod_watch watch; /* zeroed without an API server */
};

int kubernetes_start(const struct kubernetes_settings *settings, struct kubernetes **ret, struct error *error)
{
    struct kubernetes *kubernetes = *ret = settings->enabled ? NEW(struct kubernetes) : NULL;

    if (!kubernetes)
        return 0;

    int r = log_folder_start(&kubernetes->logs, settings->logs, error);
    return r < 0 || !settings->api.url ? r : pod_watch_start(&kubernetes->watch, settings, error);
}

void kubernetes_destroy(struct kubernetes *kubernetes)
{
    if (!kubernetes)
        return;
    pod_watch_stop(&kubernetes->watch);
    log_folder_stop(&kubernetes->logs);
    pods_clear();
    free(kubernetes);
}

static json_t *describe_trouble(struct reader_thread *thread)
{
    struct error trouble = reader_thread_trouble(thread);

    return *trouble.message ? json_text(trouble.message) : json_null();
}

void kubernetes_describe(struct kubernetes *kubernetes, json_t *status)
{
    if (!kubernetes) {
        json_object_set_new(status, "kubernetes", json_null());
        return;
    }

    struct pod_watch *watch = &kubernetes->watch;
    json_t *api =
        !watch->settings
            ? json_null()
            : json_pack("{s:o, s:o, s:o, s:o}", "url", json_text(watch->settings->api.url), "node",
                        json_text(watch->settings->node), "pods", json_count(pods_count(PODS_FROM_API)),
                        "error", describe_trouble(&watch->thread));

    json_object_set_new(status, "kubernetes",
                        json_pack("{s:o, s:o, s:o, s:o, s:o}", "logs", json_text(kubernetes->logs.path),
                                  "pods", json_count(pods_count(PODS_BY_UID)), "containers",
                                  json_count(pods_count(PODS_BY_CONTAINER)), "error",
                                  describe_trouble(&kubernetes->logs.thread), "api", api));
}
