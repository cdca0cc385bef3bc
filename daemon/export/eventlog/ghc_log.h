/* GHC's eventlog encoding: writing its records, and checking a program's own log. All is big-endian.
 *
 *     "hdrb" "hetb" { "etb\0" id:2 size:2 length:4 description length:4 extra "ete\0" } "hete" "hdre"
 *     "datb" { id:2 time:8 [size:2, if declared as 0xffff] payload } 0xffff
 *
 * Times are nanoseconds from the log's own zero. Readers sort by them, so records can be in any order. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/hash_map.h"

enum ghc_event {
    GHC_THREAD_CREATE = 0,       /* thread:4 */
    GHC_THREAD_RUN = 1,          /* thread:4 */
    GHC_THREAD_STOP = 2,         /* thread:4 status:2 blocked on:4 */
    GHC_BLOCK = 18,              /* size, with this record:4 end time:8 capability:2 */
    GHC_USER_MESSAGE = 19,       /* text */
    GHC_CAPSET_CREATE = 25,      /* capset:4 type:2 */
    GHC_CAPSET_ASSIGN = 27,      /* capset:4 capability:2 */
    GHC_PROGRAM_ARGUMENTS = 30,  /* capset:4 { argument NUL } */
    GHC_WALL_CLOCK = 43,         /* capset:4 seconds:8 nanoseconds:4 */
    GHC_CAPABILITY_CREATE = 45,  /* capability:2 */
    GHC_TASK_CREATE = 55,        /* task:8 capability:2 tid:8 */
    GHC_PERF_NAME = 140,         /* number:4 name */
    GHC_PERF_COUNTER = 141,      /* number:4 tid:8 period:8 */
    GHC_PERF_TRACEPOINT = 142,   /* number:4 tid:8 */
    GHC_COST_CENTRE = 161,       /* id:4 label NUL module NUL source NUL flags:1 */
    GHC_COST_CENTRE_STACK = 167, /* capability:4 tick:8 depth:1 { id:4 }, leaf first */
    GHC_PROFILE_BEGIN = 168,     /* nanoseconds a tick:8 */
    GHC_END = 0xffff,
};

#define GHC_VARIABLE_SIZE 0xffff

/* What splicing into a program's log needs to know of it. */
struct ghc_log {
    size_t types_end;      /* the offset of "hete" */
    size_t events_end;     /* the offset of the closing 0xffff */
    struct hash_map sizes; /* of the declared events, by id */
    struct hash_map tasks; /* the first capability of each tid */
    int64_t last_time;
    int64_t wall_zero; /* the wall time of its zero, if has_wall_clock */
    bool has_wall_clock;
    bool has_perf_events;
    bool has_cost_centres;
};

/* Takes any bytes. Fails with -EBADMSG, and gives the offset. Free *log whatever the result. */
int ghc_log_parse(const void *data, size_t size, struct ghc_log *log, struct error *error);
void ghc_log_free(struct ghc_log *log);

/* Declares the events above that log does not. Fails if it declares one with another size. */
int ghc_declare_events(const struct ghc_log *log, struct buffer *buffer, struct error *error);

struct ghc_field {
    uint64_t value;
    size_t size;
};

/* A record of a fixed size: GHC_ADD(buffer, GHC_CAPABILITY_CREATE, time, {capability, 2}). */
#define GHC_ADD(buffer, id, time, ...) \
    ghc_add(buffer, id, time, (const struct ghc_field[]){__VA_ARGS__, {0, 0}})
void ghc_add(struct buffer *buffer, enum ghc_event id, int64_t time, const struct ghc_field *fields);

/* A record of a variable size: begin, append the payload, and end with what begin returned. */
size_t ghc_begin(struct buffer *buffer, enum ghc_event id, int64_t time);
void ghc_end(struct buffer *buffer, size_t payload);

/* Without a NUL, and cut so that three texts fit in a record. */
void ghc_add_text(struct buffer *buffer, const char *text);
