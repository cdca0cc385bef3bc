#include "process/pods.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/hash_map.h"

#define KEEP_GONE (10 * MINUTE)
#define MAX_ENTRIES 65536 /* of each source */

struct entry {
    struct label_set *labels;
    int64_t gone_since; /* or 0 */
};

static struct {
    pthread_mutex_t lock;
    struct hash_map entries[POD_SOURCE_COUNT];
    atomic_uint_least64_t generation;
} pods = {.lock = PTHREAD_MUTEX_INITIALIZER};

static uint64_t container_key(const char *id)
{
    return hash_bytes(id, strnlen(id, PODS_FEWEST_ID_DIGITS), 0);
}

static uint64_t api_key(struct pod_names names, const char *uid)
{
    return hash_text(uid, hash_text(names.pod, hash_text(names.namespace, 0)));
}

/* Takes over labels. */
static void put(enum pod_source source, uint64_t key, param_list *labels)
{
    struct hash_map *entries = &pods.entries[source];
    struct label_set *set = label_set_create(labels);

    pthread_mutex_lock(&pods.lock);

    struct entry *entry = hash_map_pointer(entries, key);
    if (!entry && entries->count < MAX_ENTRIES)
        entry = hash_map_put(entries, key)->pointer = NEW(struct entry);
    if (entry) {
        pods.generation += !entry->labels || entry->labels->hash != set->hash;
        label_set_assign(&entry->labels, set);
        entry->gone_since = 0;
    }
    label_set_release(set);
    pthread_mutex_unlock(&pods.lock);
}

static param_list labels_of(struct pod_names names)
{
    param_list labels = {0};

    params_add(&labels, LABEL_NAMESPACE, names.namespace);
    params_add(&labels, LABEL_POD, names.pod);
    return labels;
}

void pods_add_pod(struct pod_names names, const char *uid)
{
    param_list labels = labels_of(names);

    put(PODS_BY_UID, hash_text(uid, 0), &labels);
}

void pods_add_container(struct pod_names names, const char *container, const char *start_of_id)
{
    param_list labels = labels_of(names);

    params_add(&labels, LABEL_CONTAINER, container);
    put(PODS_BY_CONTAINER, container_key(start_of_id), &labels);
}

void pods_set_labels(struct pod_names names, const char *uid, const param_list *labels)
{
    param_list copy = {0};

    VECTOR_FOREACH(label, labels)
        params_add(&copy, label->name, label->value);
    put(PODS_FROM_API, api_key(names, uid), &copy);
}

static void mark_gone(struct entry *entry)
{
    if (entry && entry->gone_since == 0)
        entry->gone_since = clock_monotonic();
}

void pods_end_labels(struct pod_names names, const char *uid)
{
    pthread_mutex_lock(&pods.lock);
    mark_gone(hash_map_pointer(&pods.entries[PODS_FROM_API], api_key(names, uid)));
    pthread_mutex_unlock(&pods.lock);
}

void pods_begin_listing(enum pod_source source)
{
    pthread_mutex_lock(&pods.lock);
    HASH_MAP_FOREACH(each, &pods.entries[source])
        mark_gone(each->pointer);
    pthread_mutex_unlock(&pods.lock);
}

static void forget(enum pod_source source, bool all)
{
    struct hash_map kept = {0};
    int64_t oldest = clock_monotonic() - KEEP_GONE;

    pthread_mutex_lock(&pods.lock);
    HASH_MAP_FOREACH(each, &pods.entries[source]) {
        struct entry *entry = each->pointer;

        if (!all && (entry->gone_since == 0 || entry->gone_since > oldest)) {
            hash_map_put(&kept, each->key)->pointer = entry;
        } else {
            label_set_release(entry->labels);
            free(entry);
        }
    }
    hash_map_free(&pods.entries[source]);
    pods.entries[source] = kept;
    pthread_mutex_unlock(&pods.lock);
}

void pods_sweep(enum pod_source source)
{
    forget(source, false);
}

void pods_clear(void)
{
    for (enum pod_source source = 0; source < POD_SOURCE_COUNT; source++)
        forget(source, true);
}

uint64_t pods_generation(void)
{
    return pods.generation;
}

static bool copy_labels(enum pod_source source, uint64_t key, param_list *labels)
{
    const struct entry *entry = hash_map_pointer(&pods.entries[source], key);

    if (entry)
        VECTOR_FOREACH(label, &entry->labels->labels)
            params_set(labels, label->name, label->value);
    return entry;
}

void pods_label(const struct pod_place *place, param_list *labels)
{
    pthread_mutex_lock(&pods.lock);
    copy_labels(PODS_BY_UID, hash_text(place->uid, 0), labels);
    if (*place->container_id && copy_labels(PODS_BY_CONTAINER, container_key(place->container_id), labels))
        params_set(labels, LABEL_CONTAINER_ID, place->container_id);

    struct pod_names names = {params_get(labels, LABEL_NAMESPACE), params_get(labels, LABEL_POD)};
    if (names.namespace && names.pod)
        copy_labels(PODS_FROM_API, api_key(names, place->uid), labels);
    pthread_mutex_unlock(&pods.lock);
}

size_t pods_count(enum pod_source source)
{
    size_t count = 0;

    pthread_mutex_lock(&pods.lock);
    HASH_MAP_FOREACH(each, &pods.entries[source])
        count += ((const struct entry *)each->pointer)->gone_since == 0;
    pthread_mutex_unlock(&pods.lock);
    return count;
}
