/* The table of export formats. A format is one file that defines a struct format, and one row in
 * format.c. It reads a cursor and appends to an output; it knows nothing of segments or sockets. */
#pragma once

#include "export/output.h"
#include "query/cursor.h"

struct export_request {
    struct cursor *cursor;
    struct cursor *base;            /* to compare with, narrowed to the same event; or NULL */
    const param_list *params;       /* all of the request's, named as the options are */
    const struct buffer *side_file; /* the request's body; NULL if it has none */
    struct output *output;
};

struct format {
    const char *name;
    const char *content_type;   /* perfconvctl keeps application/octet-stream from a terminal */
    const char *const *options; /* parameters of its own, ending with NULL; NULL if it has none */
    bool one_event;             /* the cursor is narrowed to one event before write() */
    bool shows_waits;           /* if that event is CPU time, the cursor also gives the waits */
    bool reads_sums;            /* it uses cursor_next_sum(), in any order unless it compares */
    bool hides_thread_ids;      /* it shows no tid or pid, so its sums need only the names */
    bool needs_times;
    bool needs_segments;  /* it reads with cursor_visit_excerpts() */
    bool of_instructions; /* it shows where the CPU was, which a caller's frame cannot stand for */
    bool shows_heap;      /* otherwise that event is left out; query/cursor.h says how it comes */
    bool compares;        /* it can be given a base */
    int (*write)(const struct export_request *request, struct error *error);
};

extern const struct format bolt_format, eventlog_format, firefox_format, flamegraph_format, folded_format,
    heaptrack_format, heatmap_format, otlp_format, perfetto_format, pprof_format, sqlite_format, store_format,
    turbolizer_format;

/* For formats that write a record for each of the samples that one stands for: the weight of the one at
 * index. The shares add up to the whole. */
static inline uint64_t sample_share(const struct sample *sample, uint64_t index)
{
    if (sample->count == 1)
        return sample->weight;
    return sample->weight / sample->count + (index < sample->weight % sample->count);
}

/* For formats that add up equal stacks, but need not: whether to write what they have, and start afresh,
 * before they pass a query's memory. If so, it leaves a note. */
static inline bool export_part_is_full(struct cursor *cursor, size_t nodes, size_t sums)
{
    const size_t most = 12000000;

    if (nodes + sums >= most)
        cursor_note(cursor,
                    "there are too many stacks to hold at once, so they are written in parts; a stack can "
                    "be in several, and readers add those up");
    return nodes + sums >= most;
}

typedef VECTOR(bool) written_flags; /* by id */

/* True the first time that it is asked about an id. */
static inline bool first_use(written_flags *flags, uint32_t id)
{
    bool *written = vector_at(flags, id), first = !*written;

    *written = true;
    return first;
}

/* Fails with -EINVAL, and lists the formats. */
int format_find(const char *name, const struct format **ret, struct error *error);
bool format_has_option(const struct format *format, const char *name);

/* Checks that the selection has what the format needs, narrows it, writes it and flushes the output. */
int format_export(const struct format *format, const struct export_request *request, struct error *error);
