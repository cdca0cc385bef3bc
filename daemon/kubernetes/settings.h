/* The settings that begin with kubernetes, and pod-label. */
#pragma once

#include "base/vector.h"
#include "fleet/endpoint.h"

struct kubernetes_settings {
    bool enabled;
    char *logs;
    struct endpoint api;
    char *ca_file;
    char *node;
    string_vector pod_labels; /* keys */
};

/* Returns NULL, or what was expected instead. */
const char *kubernetes_settings_add_label(struct kubernetes_settings *settings, const char *key);

/* Checks them against each other, reads their files, and takes host for the node's name unless one was given.
 * Fails with -EINVAL. */
int kubernetes_settings_load(struct kubernetes_settings *settings, const char *host, struct error *error);
void kubernetes_settings_free(struct kubernetes_settings *settings);
