/* An ordered list of name=value pairs: a request's parameters, or labels. A zeroed list is empty. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct param {
    char *name;
    char *value;
};

typedef VECTOR(struct param) param_list;

void params_add(param_list *params, const char *name, const char *value);

/* Replaces the value if the name is there, else adds the pair. */
void params_set(param_list *params, const char *name, const char *value);

/* The last value of this name, or NULL. */
const char *params_get(const param_list *params, const char *name);

/* Whether the name is there with a value that is empty or true. */
bool params_flag(const param_list *params, const char *name);

/* Leaves *value alone if the name is absent; fails with -EINVAL if it is not a number in the range. */
int params_unsigned(const param_list *params, const char *name, uint64_t minimum, uint64_t maximum,
                    uint64_t *value, struct error *error);

/* Likewise for one of some words, which end with NULL: *index becomes its position. */
int params_choice(const param_list *params, const char *name, const char *const *words, size_t *index,
                  struct error *error);

void params_free(param_list *params);
