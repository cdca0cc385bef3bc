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
    vector_reserve(&place->frames, frames->count);
    VECTOR_FOREACH(frame, frames)
        vector_push(&place->frames, frame_hold(frame, &place->labels));
}

void place_vector_free(place_vector *places)
{
    VECTOR_FOREACH(place, places)
        place_clear(place);
    vector_free(places);
}
