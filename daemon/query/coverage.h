/* How much of a span the samples cover: when sampling was on, and how many samples were lost then.
 * It follows from what segments say of themselves, so no sample is read. */
#pragma once

#include "query/span.h"

/* Samples that were lost, spread evenly over a span. */
struct lost_samples {
    struct span span;
    double count;
};

typedef VECTOR(struct lost_samples) loss_vector;

/* A zeroed one is unknown. */
struct coverage {
    bool known;          /* false for format 1, and for samples without times; the rest is then empty */
    int64_t covered;     /* nanoseconds in which any host was sampling: what a rate divides by */
    uint64_t lost;       /* samples of that time that were not stored, whichever process they were of */
    bool has_own_labels; /* the selection has a label of processes, which may have lasted for less */
    span_vector gaps;    /* the rest of the span, in order */
    loss_vector losses;  /* when those samples were lost, in no particular order */
    u32_vector segments; /* those that cover some of it, by their positions in the request's list */
};

struct coverage_request {
    const segment_list *segments;
    const struct selection *selection;
    struct span span;
    const char *event;      /* a name, or NULL for any */
    const u32_vector *runs; /* those that have selected samples */
    bool only_runs;         /* no daemon's segment has any, so the time between runs is no news */
};

/* Adds to notes a sentence for whatever the user must know to read a total or a rate rightly. */
void coverage_measure(const struct coverage_request *request, struct coverage *ret, string_vector *notes);
void coverage_free(struct coverage *coverage);

/* The time over which the losses of a row are taken to be spread evenly. It is at most a minute. */
struct span coverage_span_of_loss(const struct segment_entry *entry, const struct loss_row *loss);
