/* The kernel's perf records, as they are in rings and in perf.data. */
#pragma once

#include <linux/perf_event.h>

#include "arch/arch.h"
#include "base/reader.h"
#include "model/record.h"

/* A record's size is 16 bits. */
#define PERF_RECORD_MAX_SIZE (64 * KIB)

/* A parsed record, with room for what it points to. */
struct perf_record {
    struct record record;
    uint64_t id;            /* of the event, if the record tells */
    uint64_t instruction;   /* of a sample, if it tells */
    struct reader counters; /* that a sample has read, laid out by read_format */
    struct reader branches; /* its struct perf_branch_entry, newest first */
    uint64_t cookie;        /* if not 0, its user chain is in a later record with this */
    struct stack_copy copy;
    uint64_t chain[PERF_RECORD_MAX_SIZE / sizeof(uint64_t)];
};

/* In both, bytes is one whole record, and attributes are those of the event that wrote it. */

/* 0 if it has no time. */
int64_t perf_record_time(const struct perf_event_attr *attributes, struct reader bytes);

/* Returns 1, 0 for a record of no interest, or -EBADMSG. The result also points into bytes. A sample's
 * event is left to the caller, and a loss is taken to be of samples. If arch is NULL, copies of stacks are
 * left out. */
int perf_record_parse(const struct arch *arch, const struct perf_event_attr *attributes, struct reader bytes,
                      struct perf_record *ret);
