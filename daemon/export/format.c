#include "export/format.h"

#include "base/text.h"

static const struct format *const formats[] = {
    &bolt_format,      &eventlog_format, &firefox_format,    &flamegraph_format, &folded_format,
    &heaptrack_format, &heatmap_format,  &perfetto_format,   &otlp_format,       &pprof_format,
    &sqlite_format,    &store_format,    &turbolizer_format,
};

int format_find(const char *name, const struct format **ret, struct error *error)
{
    CLEANUP(buffer_free) struct buffer names = {0};

    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        if (name && text_equal(formats[i]->name, name)) {
            *ret = formats[i];
            return 0;
        }
        buffer_printf(&names, "%s%s", i > 0 ? ", " : "", formats[i]->name);
    }
    if (!name)
        return error_set(error, -EINVAL, "no format was given; the formats are %s", buffer_text(&names));
    return error_set(error, -EINVAL, "unknown format '%.100s'; the formats are %s", name,
                     buffer_text(&names));
}

bool format_has_option(const struct format *format, const char *name)
{
    for (const char *const *option = format->options; option && *option; option++)
        if (text_equal(*option, name))
            return true;
    return false;
}

static int leave_out_heap(const struct format *format, struct cursor *cursor, struct error *error)
{
    if (format->shows_heap || !cursor_drop_heap(cursor))
        return 0;
    if (cursor_survey(cursor)->event_count == 0)
        return error_set(error, -ENODATA,
                         "the %s format cannot show the heap, and the selection has no other event; "
                         "use heaptrack, perfetto, pprof or folded",
                         format->name);
    cursor_note(cursor, "left out: heap, which the %s format cannot show", format->name);
    return 0;
}

int format_export(const struct format *format, const struct export_request *request, struct error *error)
{
    if (format->of_instructions && cursor_selection(request->cursor)->frames != FRAMES_ALL)
        return error_set(error, -EINVAL, "the %s format shows the sampled instructions; leave out --frames",
                         format->name);

    int r = leave_out_heap(format, request->cursor, error);
    if (r < 0)
        return r;
    if (format->shows_waits)
        cursor_keep_main_event_and_waits(request->cursor);
    else if (format->one_event)
        cursor_keep_main_event(request->cursor);
    else if (format->shows_heap)
        cursor_note_false_leaks(request->cursor);
    if (format->needs_times && !cursor_survey(request->cursor)->has_times)
        return error_set(
            error, -ENODATA,
            "the %s format needs the time of each sample, and this input has none; "
            "record with times and give perf script -F the time field, or use a format such as folded",
            format->name);

    r = format->write(request, error);
    return r < 0 ? r : output_flush(request->output, error);
}
