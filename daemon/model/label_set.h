/* The labels of a thread, before they are stored. A set never changes, and is shared by counting references,
 * within one thread of the daemon. NULL is the empty set. */
#pragma once

#include "base/params.h"

/* The names of those that come from a thread's cgroup. */
#define LABEL_CGROUP "cgroup"
#define LABEL_UNIT "unit"
#define LABEL_CONTAINER "container"

/* With --kubernetes. */
#define LABEL_POD "pod"
#define LABEL_NAMESPACE "namespace"
#define LABEL_CONTAINER_ID "container_id" /* of a container that has a name */

#define LABEL_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
#define CONTAINER_ID_DIGITS 64 /* of a container that goes by its id rather than a name */

struct label_set {
    size_t references;
    uint64_t hash; /* equal for equal labels in the same order */
    param_list labels;
};

/* What may be given as KEY=VALUE: a key of letters, digits and _.- and some value, in at most 256 bytes. */
bool label_is_valid(const char *name, const char *value);

/* Whether perfconv itself puts this key on samples, in the store or in a format. */
bool label_is_reserved(const char *name);

/* Takes over labels. */
struct label_set *label_set_create(param_list *labels);
void label_set_release(struct label_set *set);

/* Makes *holder refer to a set with its own labels and then those of more. */
void label_set_extend(struct label_set **holder, const struct label_set *more);

/* Makes *holder refer to set, and releases what it referred to before. */
void label_set_assign(struct label_set **holder, struct label_set *set);
