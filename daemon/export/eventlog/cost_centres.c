#include "export/eventlog/cost_centres.h"

#include <endian.h>

#include "export/eventlog/ghc_log.h"

enum {
    DEPTH_MAX = UINT8_MAX,
    /* hs-speedscope ignores the ids in definitions. It drops the first few as GHC's built-in ones, and
     * numbers the rest backwards from the last. Hence these unused ones, and ids that descend to 1. */
    FILLERS = 8,
};

void cost_centres_free(struct cost_centres *centres)
{
    vector_free(&centres->id_of_function);
    vector_free(&centres->functions);
}

static uint64_t tick_interval(const struct survey *survey, const struct stored_event *event)
{
    uint64_t total = event->unit == UNIT_NANOSECONDS
                         ? event->weight
                         : (uint64_t)survey_time_between(survey, event->first_time, event->last_time);

    return MAX(total / MAX(event->samples, 1), 1);
}

static uint32_t number_functions(void *context, uint32_t caller, const struct location *location,
                                 uint32_t *memo)
{
    struct cost_centres *centres = context;

    (void)memo;
    for (size_t i = 0; i < location->line_count; i++) {
        const struct function *function = location->lines[i].function;
        uint32_t *id = vector_at(&centres->id_of_function, function->id);

        if (*id == 0) {
            vector_push(&centres->functions, function);
            *id = (uint32_t)centres->functions.count;
        }
    }
    return caller + (uint32_t)location->line_count;
}

/* function is NULL for a filler. */
static void write_definition(struct buffer *buffer, size_t id, const struct function *function)
{
    size_t payload = ghc_begin(buffer, GHC_COST_CENTRE, 0);

    buffer_add_big_endian(buffer, id, 4);
    ghc_add_text(buffer, function ? function->name : "UNUSED");
    buffer_add_byte(buffer, '\0');
    ghc_add_text(buffer, function ? function->binary->name : "UNUSED");
    buffer_add_byte(buffer, '\0');
    if (function && *function->file) {
        ghc_add_text(buffer, function->file);
        buffer_add_byte(buffer, ':');
        buffer_add_decimal(buffer, function->line);
    } else {
        buffer_add_text(buffer, "<no location info>");
    }
    buffer_add_byte(buffer, '\0');
    buffer_add_byte(buffer, 0); /* flags: not a CAF */
    ghc_end(buffer, payload);
}

int cost_centres_define(struct cost_centres *centres, const struct stored_event *event, struct cursor *cursor,
                        struct output *output, struct error *error)
{
    const struct sample *sample;
    uint32_t deepest = 0;
    int r;

    centres->event = event;
    while ((r = cursor_next(cursor, &sample, error)) > 0) {
        uint32_t depth =
            sample->event == centres->event ? cursor_fold_stack(cursor, number_functions, centres) : 0;

        deepest = MAX(deepest, depth);
    }
    if (r < 0)
        return r;
    cursor_rewind(cursor);

    if (cursor_survey(cursor)->event_count > 1)
        cursor_note(cursor, "only the samples of %s have call stacks", centres->event->name);
    if (deepest > DEPTH_MAX)
        cursor_note(cursor, "an eventlog holds %d frames of a stack; deeper ones lost their outer frames",
                    DEPTH_MAX);

    GHC_ADD(&output->buffer, GHC_PROFILE_BEGIN, 0, {tick_interval(cursor_survey(cursor), centres->event), 8});
    for (size_t id = centres->functions.count + FILLERS; id > 0 && r >= 0; id--) {
        write_definition(&output->buffer, id,
                         id <= centres->functions.count ? centres->functions.items[id - 1] : NULL);
        r = output_drain(output, error);
    }
    return r;
}

void cost_centres_write_stack(struct cost_centres *centres, struct cursor *cursor, int64_t time,
                              uint32_t capability, struct buffer *buffer)
{
    const struct location *const *stack;
    size_t location_count = cursor_stack(cursor, &stack), depth = 0;
    uint32_t ids[DEPTH_MAX];

    for (size_t i = 0; i < location_count && depth < DEPTH_MAX; i++)
        for (size_t j = 0; j < stack[i]->line_count && depth < DEPTH_MAX; j++)
            ids[depth++] = htobe32(centres->id_of_function.items[stack[i]->lines[j].function->id]);

    size_t payload = ghc_begin(buffer, GHC_COST_CENTRE_STACK, time);
    buffer_add_big_endian(buffer, capability, 4);
    buffer_add_big_endian(buffer, ++centres->ticks, 8);
    buffer_add_byte(buffer, (uint8_t)depth);
    buffer_add(buffer, ids, depth * sizeof(ids[0]));
    ghc_end(buffer, payload);
}
