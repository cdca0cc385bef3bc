#include "serve/json.h"

#include "base/time_text.h"

json_t *json_text(const char *text)
{
    AUTO_FREE char *copy = xstrdup(text ? text : "");

    text_make_printable(copy);
    return json_string(copy);
}

json_t *json_time(int64_t time)
{
    return time != 0 ? json_string(format_time_rfc3339(time).text) : json_null();
}

json_t *json_tid(const struct stored_thread *thread)
{
    return thread->tid > 0 ? json_count(thread->tid) : json_null();
}

json_t *json_count(uint64_t count)
{
    return json_integer((json_int_t)MIN(count, (uint64_t)INT64_MAX));
}

static int append(const char *text, size_t size, void *buffer)
{
    buffer_add(buffer, text, size);
    return 0;
}

int json_write(json_t *value, size_t flags, struct output *output, struct error *error)
{
    int r = json_dump_callback(value, append, &output->buffer, flags);

    json_decref(value);
    if (r < 0)
        return error_set(error, -ENOMEM, "cannot encode the reply as JSON");
    return output_drain(output, error);
}

int json_write_reply(json_t *value, size_t flags, struct output *output, struct error *error)
{
    int r = json_write(value, flags, output, error);

    buffer_add_byte(&output->buffer, '\n');
    return r;
}
