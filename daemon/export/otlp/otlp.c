/* One OTLP request with all of a selection's profiles, as a collector's HTTP port takes it. */
#include "export/format.h"
#include "export/otlp/otlp_profiles.h"

static int otlp_write(const struct export_request *request, struct error *error)
{
    const struct survey *survey = cursor_survey(request->cursor);
    CLEANUP(otlp_profiles_destroyp)
    struct otlp_profiles *profiles = otlp_profiles_create(
        request->cursor, survey->has_times && survey->has_wall_clock ? survey->began : 0,
        survey->has_times ? survey_time_between(survey, survey->began, survey->last_time) : 0);
    CLEANUP(buffer_free) struct buffer message = {0};
    const struct sum *sum;
    int r;

    while ((r = cursor_next_sum(request->cursor, &sum, error)) > 0)
        otlp_profiles_add(profiles, survey->events[0], sum);
    if (r == 0)
        r = otlp_profiles_next_request(profiles, SIZE_MAX, &message, error);
    return r < 0 ? r : output_copy(request->output, message.data, message.size, error);
}

const struct format otlp_format = {
    .name = "otlp",
    .content_type = "application/octet-stream",
    .one_event = true,
    .reads_sums = true,
    .shows_heap = true,
    .write = otlp_write,
};
