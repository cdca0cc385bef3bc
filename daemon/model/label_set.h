/* The labels of a thread, before they are stored. A set never changes, and is shared by counting references,
 * within one thread of the daemon. NULL is the empty set. */
#pragma once

#include "base/params.h"

/* The names of those that come from a thread's cgroup. */
#define LABEL_CGROUP "cgroup"
#define LABEL_UNIT "unit"
#define LABEL_CONTAINER "container"

struct label_set {
    size_t references;
    uint64_t hash; /* equal for equal labels in the same order */
    param_list labels;
};

/* Takes over labels. */
struct label_set *label_set_create(param_list *labels);
void label_set_release(struct label_set *set);

/* Makes *holder refer to set, and releases what it referred to before. */
void label_set_assign(struct label_set **holder, struct label_set *set);
