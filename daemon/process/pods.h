/* What is known of this node's Kubernetes pods. There is one table for the whole daemon, which the threads of
 * kubernetes/ fill and any thread may read. It is empty without --kubernetes.
 *
 * Samples can be behind their pod, so what has gone is forgotten only some minutes later. */
#pragma once

#include "model/cgroup_path.h"

/* As far as the name of a container's log must go into its id. */
#define PODS_FEWEST_ID_DIGITS 12

enum pod_source {
    PODS_BY_UID,       /* from /var/log/pods */
    PODS_BY_CONTAINER, /* from /var/log/containers */
    PODS_FROM_API,     /* the chosen labels */
    POD_SOURCE_COUNT
};

struct pod_names {
    const char *namespace, *pod;
};

void pods_add_pod(struct pod_names names, const char *uid);
void pods_add_container(struct pod_names names, const char *container, const char *start_of_id);

/* These count only for a pod that has the same names in the logs, so no pod can label another. */
void pods_set_labels(struct pod_names names, const char *uid, const param_list *labels);
void pods_end_labels(struct pod_names names, const char *uid);

/* Before a source tells all that it has: whatever it does not tell again has gone. */
void pods_begin_listing(enum pod_source source);

/* Forgets what has been gone for long. */
void pods_sweep(enum pod_source source);
void pods_clear(void);

/* Changes whenever pods_label() may give something new. */
uint64_t pods_generation(void);

/* Adds what is known to the labels of a cgroup. A container's name takes the place of its id. */
void pods_label(const struct pod_place *place, param_list *labels);

/* Those that have not gone. */
size_t pods_count(enum pod_source source);
