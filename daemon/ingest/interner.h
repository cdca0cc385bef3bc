/* Gives the ids of one segment to traces, and gathers the rows that are new since the last commit. */
#pragma once

#include "binary/binary.h"
#include "model/trace.h"
#include "segment/segment.h"

/* A location that needs its names. It holds its binary, and has a copy of its label. */
struct naming_request {
    uint32_t location;
    struct frame frame;
    uint32_t order;       /* among the requests */
    bool replaces;        /* the location was named before... */
    enum problem counted; /* ...and counted under this */
};

struct naming_requests {
    VECTOR(struct naming_request) list;
    struct arena labels;
};

void naming_requests_add(struct naming_requests *requests, uint32_t location, const struct frame *frame);
void naming_requests_free(struct naming_requests *requests);

struct interner;

/* Borrows the text of info. */
struct interner *interner_create(const struct segment_info *info);
void interner_destroy(struct interner *interner);

void interner_add_trace(struct interner *interner, const struct trace *trace);
void interner_relabel(struct interner *interner, const struct frame *frame);
bool interner_amend(struct interner *interner, const struct process_facts *process);
void interner_add_problem(struct interner *interner, enum problem problem, const char *subject,
                          uint64_t count);

/* Samples that were taken at this time and are not stored. event is a name, or "" if that is not known. */
void interner_add_loss(struct interner *interner, enum problem cause, const char *event, int64_t time,
                       uint64_t count);

bool interner_has_news(const struct interner *interner);

/* Hands over what is new. */
void interner_take(struct interner *interner, struct segment *rows, struct naming_requests *requests);

struct interner_load {
    size_t waiting_rows; /* samples since the last interner_take() */
    size_t sample_rows;
    size_t memory; /* roughly, of its tables */
};

struct interner_load interner_load(const struct interner *interner);
