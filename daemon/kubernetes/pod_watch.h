/* Learns the chosen labels of this node's pods from the API server: a list, and then a watch from there on. A
 * watch that begins with the pods that exist would need no list, but some servers refuse it over an old etcd.
 *
 * It asks for metadata alone, so it never sees a pod's environment. While the server is away, the labels stay
 * as they were. */
#pragma once

#include "fleet/http_client.h"
#include "kubernetes/reader_thread.h"
#include "kubernetes/settings.h"

struct pod_watch {
    const struct kubernetes_settings *settings;
    struct endpoint endpoint; /* with the newest token */
    struct http_client *http;
    struct reader_thread thread;

    /* The thread's. */
    char *version;        /* the resource version to go on from; NULL if a list is due */
    bool has_expired;     /* the server no longer has that version, which is no failure */
    struct error refusal; /* what was wrong with the stream, or "" */
};

/* Keeps settings. Call stop in any case. */
int pod_watch_start(struct pod_watch *watch, const struct kubernetes_settings *settings, struct error *error);
void pod_watch_stop(struct pod_watch *watch);
