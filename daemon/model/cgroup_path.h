/* What the path of a cgroup says about the container and the Kubernetes pod that it belongs to. */
#pragma once

#include <stdbool.h>

#include "model/label_set.h"

#define POD_UID_SIZE 36

struct pod_place {
    char uid[POD_UID_SIZE + 1];                 /* as in the API; a static pod's has no dashes */
    char container_id[CONTAINER_ID_DIGITS + 1]; /* "" for a cgroup of the pod itself */
};

/* False unless the path is at or below a pod's cgroup, as either driver of the kubelet names that. */
bool cgroup_path_find_pod(const char *path, struct pod_place *ret);

/* The id or name of the container that one folder of a path stands for, to be freed; or NULL. */
char *cgroup_folder_container(const char *folder);

bool is_container_id(const char *text);
