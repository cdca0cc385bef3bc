#include "process/places.h"

static void place_clear(struct place *place)
{
    VECTOR_FOREACH(frame, &place->frames)
        binary_release(frame->binary);
    vector_free(&place->frames);
    arena_free(&place->labels);
}

void place_set(struct place *place, const frame_vector *frames, enum problem cut)
{
    place_clear(place);
    place->cut = cut;
    place->advance = 0;
    vector_reserve(&place->frames, frames->count);
    VECTOR_FOREACH(frame, frames)
        vector_push(&place->frames, frame_hold(frame, &place->labels));
}

void places_free(struct places *places)
{
    VECTOR_FOREACH(place, &places->all)
        place_clear(place);
    vector_free(&places->all);
}

void places_begin_wait(struct places *places, const struct record *record)
{
    const struct sample_record *sample = &record->sample;
    int64_t since = record->time - (record->type == RECORD_WAITING ? (int64_t)sample->weight : 0);

    /* A list of waits is made on another CPU, so the record of a wait's end can overtake it. */
    if (since < places->last_report)
        return;
    places->passed_until = MAX(places->passed_until, since);
    places->event = sample->event;
    places->current = sample->place;
    places->cpu = sample->cpu;
}

uint64_t places_end_wait(struct places *places, const struct record *record)
{
    struct place *place = vector_at(&places->all, record->sample.place);
    uint64_t rest = record->sample.weight - MIN(place->advance, record->sample.weight);

    place->advance = 0;
    places->event = NULL;
    places->last_report = record->time;
    return rest;
}

uint64_t places_advance(struct places *places, int64_t now)
{
    if (!places->event || now <= places->passed_until)
        return 0;

    uint64_t time = (uint64_t)(now - places->passed_until);
    vector_at(&places->all, places->current)->advance += time;
    places->passed_until = now;
    return time;
}
