#include "model/label_set.h"

#include "base/hash.h"

struct label_set *label_set_create(param_list *labels)
{
    struct label_set *set = NEW(struct label_set);

    *set = (struct label_set){.references = 1, .labels = *labels};
    *labels = (param_list){0};
    VECTOR_FOREACH(label, &set->labels) {
        set->hash = hash_bytes(label->name, strlen(label->name), set->hash);
        set->hash = hash_bytes(label->value, strlen(label->value), set->hash);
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

void label_set_assign(struct label_set **holder, struct label_set *set)
{
    if (set)
        set->references++;
    label_set_release(*holder);
    *holder = set;
}
