/* Keeps the table of process/pods.h up to date. */
#pragma once

#include <jansson.h>

#include "kubernetes/settings.h"

struct kubernetes;

/* Keeps settings. The result is NULL unless they are enabled, which the functions below accept. Destroy it
 * even after a failure. */
int kubernetes_start(const struct kubernetes_settings *settings, struct kubernetes **ret,
                     struct error *error);
void kubernetes_destroy(struct kubernetes *kubernetes);

/* Adds "kubernetes" to a status object. */
void kubernetes_describe(struct kubernetes *kubernetes, json_t *status);
