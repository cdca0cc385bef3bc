/* The stacks at which one thread has blocked, kept until the time spent there is known. */
#pragma once

#include "binary/binary.h"
#include "model/trace.h"

struct place {
    frame_vector frames; /* empty if it was never captured */
    enum problem cut;
    struct arena labels;
};

typedef VECTOR(struct place) place_vector;

/* Holds the binaries, and copies the labels. */
void place_set(struct place *place, const frame_vector *frames, enum problem cut);
void place_vector_free(place_vector *places);
