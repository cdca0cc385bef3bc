#include "serve/json_cost.h"

#include <math.h>

#include "base/clock.h"

#define FLAGS JSON_REAL_PRECISION(12)

json_t *json_weight(const struct stored_event *event, double weight)
{
    if (event->unit == UNIT_NANOSECONDS && round(weight) != 0)
        return json_real(round(weight) / SECOND);
    return fabs(weight) < 0x1p62 ? json_integer(llround(weight)) : json_real(weight);
}

json_t *json_survey(const struct survey *survey)
{
    static const char *const units[] = {
        [UNIT_COUNT] = "count", [UNIT_NANOSECONDS] = "seconds", [UNIT_BYTES] = "bytes"};
    static const char *const kinds[] = {[EVENT_COUNTER] = "counter",
                                        [EVENT_TRACEPOINT] = "tracepoint",
                                        [EVENT_OFF_CPU] = "off-cpu",
                                        [EVENT_HEAP] = "heap",
                                        [EVENT_WALL] = "wall"};
    const struct stored_event *event = survey->events[0];
    const struct coverage *coverage = &survey->coverage;

    return json_pack(
        "{s:o, s:s, s:s, s:o, s:o, s:b, s:o, s:o, s:o, s:o}", "event", json_text(event->name), "kind",
        event_is_cpu_time(event) ? "cpu" : kinds[event->kind], "unit", units[event->unit], "since",
        json_time(survey->since), "until", json_time(survey->until), "has_wall_clock", survey->has_wall_clock,
        "duration", survey->duration > 0 ? json_real((double)survey->duration / SECOND) : json_null(),
        "covered", coverage->known ? json_real((double)coverage->covered / SECOND) : json_null(), "samples",
        json_count(survey->samples), "lost", coverage->known ? json_count(coverage->lost) : json_null());
}

json_t *json_subject(const struct subject *subject)
{
    json_t *object = json_pack("{s:o}", "name", json_text(subject->name));

    if (subject->function) {
        json_object_set_new(object, "full_name", json_text(subject->function->full_name));
        json_object_set_new(object, "kind", json_string(code_kind_name(subject->function->kind)));
        json_object_set_new(object, "binary", json_text(subject->binary->name));
        json_object_set_new(object, "file", json_text(subject->file));
        json_object_set_new(object, "line", json_count(subject->line));
    } else if (subject->binary) {
        json_object_set_new(object, "path", json_text(subject->binary->path));
    } else if (subject->process) {
        json_object_set_new(object, "pid", json_count(subject->process->pid));
        json_object_set_new(object, "host", json_text(subject->process->host));
        json_object_set_new(object, "command_line", json_text(subject->process->command_line));
    } else if (subject->namespace) {
        json_object_set_new(object, "namespace", json_text(subject->namespace));
    }
    if (subject->thread)
        json_object_set_new(object, "tid", json_tid(subject->thread));
    return object;
}

void json_set_costs(json_t *object, const struct stored_event *event, const struct cost_row *costs)
{
    json_object_set_new(object, "self", json_weight(event, costs->self.weight));
    json_object_set_new(object, "total", json_weight(event, costs->total.weight));
    json_object_set_new(object, "self_samples", json_count((uint64_t)costs->self.samples));
    json_object_set_new(object, "total_samples", json_count((uint64_t)costs->total.samples));
}

int json_write_costs(json_t *reply, struct output *output, struct error *error)
{
    return json_write_reply(reply, FLAGS, output, error);
}

int json_write_with_items(json_t *head, const char *key, size_t count,
                          json_t *(*make)(const void *context, size_t index), const void *context,
                          struct output *output, struct error *error)
{
    buffer_add_byte(&output->buffer, '{');

    int r = json_write(head, FLAGS | JSON_EMBED, output, error);
    buffer_printf(&output->buffer, ", \"%s\": [", key);
    for (size_t i = 0; i < count && r >= 0; i++) {
        buffer_add_text(&output->buffer, i > 0 ? ",\n  " : "\n  ");
        r = json_write(make(context, i), FLAGS, output, error);
    }
    buffer_add_text(&output->buffer, "\n]}\n");
    return r;
}
