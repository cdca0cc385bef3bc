#include "model/label_set.h"

#include "base/hash.h"
#include "base/text.h"

#define MAX_LABEL_SIZE 256

bool label_is_valid(const char *name, const char *value)
{
    size_t length = strspn(name, LABEL_NAME_CHARACTERS);

    return length > 0 && !name[length] && *value && length + 1 + strlen(value) <= MAX_LABEL_SIZE;
}

bool label_is_reserved(const char *name)
{
    static const char *const names[] = {
        "host",    LABEL_CGROUP,    LABEL_UNIT, LABEL_CONTAINER, LABEL_CONTAINER_ID,
        LABEL_POD, LABEL_NAMESPACE, "process",  "comm",          "pid",
        "tid"};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (text_equal(name, names[i]))
            return true;
    return false;
}

struct label_set *label_set_create(param_list *labels)
{
    struct label_set *set = NEW(struct label_set);

    *set = (struct label_set){.references = 1, .labels = *labels};
    *labels = (param_list){0};
    VECTOR_FOREACH(label, &set->labels) {
        set->hash = hash_text(label->name, set->hash);
        set->hash = hash_text(label->value, set->hash);
    }
    return set;
}

void label_set_release(struct label_set *set)
{
    if (!set || --set->references > 0)
        return;
    params_free(&set->labels);
    free(set);
}

void label_set_extend(struct label_set **holder, const struct label_set *more)
{
    param_list labels = {0};

    if (!more)
        return;
    if (*holder)
        VECTOR_FOREACH(label, &(*holder)->labels)
            params_add(&labels, label->name, label->value);
    VECTOR_FOREACH(label, &more->labels)
        params_add(&labels, label->name, label->value);
    label_set_release(*holder);
    *holder = label_set_create(&labels);
}

void label_set_assign(struct label_set **holder, struct label_set *set)
{
    if (set)
        set->references++;
    label_set_release(*holder);
    *holder = set;
}
