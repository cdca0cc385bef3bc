/* The stacks at which one thread has blocked, and how much of the time there has been passed on.
 *
 * BPF reports a wait's whole length when it ends. Parts of it may have been passed on while it lasted; those
 * are an advance, which is taken off that report. */
#pragma once

#include "binary/binary.h"
#include "model/record.h"
#include "model/trace.h"

struct place {
    frame_vector frames; /* empty if it was never captured */
    enum problem cut;
    struct arena labels;
    uint64_t advance;
};

struct places {
    VECTOR(struct place) all;
    int64_t last_report; /* the time of the last waited record */

    /* Of the wait that is going on. */
    const struct event_type *event; /* NULL if none is known to be */
    uint32_t current, cpu;
    int64_t passed_until;
};

/* Holds the binaries, and copies the labels. */
void place_set(struct place *place, const frame_vector *frames, enum problem cut);
void places_free(struct places *places);

/* Takes a blocked or a waiting record. */
void places_begin_wait(struct places *places, const struct record *record);

/* Both return the time that is to be passed on: of a waited record, and of the wait that is going on. */
uint64_t places_end_wait(struct places *places, const struct record *record);
uint64_t places_advance(struct places *places, int64_t now);
