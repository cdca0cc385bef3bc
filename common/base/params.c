#include "base/params.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/text.h"

static struct param *find_last(const param_list *params, const char *name)
{
    for (size_t i = params->count; i-- > 0;)
        if (text_equal(params->items[i].name, name))
            return &params->items[i];
    return NULL;
}

void params_add(param_list *params, const char *name, const char *value)
{
    vector_push(params, (struct param){xstrdup(name), xstrdup(value)});
}

void params_set(param_list *params, const char *name, const char *value)
{
    struct param *param = find_last(params, name);

    if (param)
        replace_string(&param->value, value);
    else
        params_add(params, name, value);
}

const char *params_get(const param_list *params, const char *name)
{
    const struct param *param = find_last(params, name);

    return param ? param->value : NULL;
}

bool params_flag(const param_list *params, const char *name)
{
    const char *text = params_get(params, name);
    bool value;

    return text && (!*text || (parse_boolean(text, &value) == 0 && value));
}

int params_unsigned(const param_list *params, const char *name, uint64_t minimum, uint64_t maximum,
                    uint64_t *value, struct error *error)
{
    const char *text = params_get(params, name);

    if (text && (parse_unsigned(text, maximum, value) < 0 || *value < minimum))
        return error_set(error, -EINVAL, "--%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                         name, minimum, maximum, text);
    return 0;
}

int params_choice(const param_list *params, const char *name, const char *const *words, size_t *index,
                  struct error *error)
{
    CLEANUP(buffer_free) struct buffer list = {0};
    const char *text = params_get(params, name);

    if (!text)
        return 0;
    for (size_t i = 0; words[i]; i++) {
        if (text_equal(text, words[i])) {
            *index = i;
            return 0;
        }
        buffer_printf(&list, "%s%s", i == 0 ? "" : words[i + 1] ? ", " : " or ", words[i]);
    }
    return error_set(error, -EINVAL, "--%s takes %s, not '%s'", name, buffer_text(&list), text);
}

void params_free(param_list *params)
{
    VECTOR_FOREACH(param, params) {
        free(param->name);
        free(param->value);
    }
    vector_free(params);
}
