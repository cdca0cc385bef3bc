#include "upkeep/verify.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "segment/dictionary.h"
#include "segment/folder.h"

#define MAX_FAULTS 20 /* that are listed for one segment */

struct verification {
    const char *stem;
    struct segment segment;
    struct dictionary dictionary;
    struct block_codec codec;
    string_vector *problems;
    size_t faults;
};

static const char *const table_names[BLOCK_KIND_COUNT] = {"strings", "functions", "locations",
                                                          "lines",   "nodes",     "samples"};

static PRINTF(2) void report(struct verification *verification, const char *format, ...)
{
    va_list arguments;
    char fault[256];

    va_start(arguments, format);
    vsnprintf(fault, sizeof(fault), format, arguments);
    va_end(arguments);
    if (verification->faults++ < MAX_FAULTS)
        vector_push(verification->problems, xasprintf("%s: %s", verification->stem, fault));
}

static bool is_within(const struct rows *samples, int64_t first, int64_t last)
{
    bool good = true;

    for (size_t i = 0; i < samples->count; i++)
        good &= (int64_t)samples->column[SAMPLE_TIME][i] >= first &&
                (int64_t)samples->column[SAMPLE_TIME][i] <= last;
    return good;
}

/* What is wrong with an unpacked block of samples, or NULL. */
static const char *samples_fault(const struct verification *verification, const struct block *block,
                                 const struct rows *samples)
{
    const struct segment *segment = &verification->segment;

    if (!segment_has_sample_references(segment, samples))
        return "refers to events or threads that are not there";
    if (verification->dictionary.nodes.count > 0 &&
        !dictionary_has_stacks(&verification->dictionary, samples))
        return "refers to stacks that are not there";
    if (!is_within(samples, MAX(block->first_time, segment->info.first_time),
                   MIN(block->last_time, segment->info.last_time)))
        return "has times outside its span";
    return NULL;
}

/* Returns how many rows the table has. */
static int64_t verify_table(struct verification *verification, enum block_kind kind)
{
    CLEANUP(rows_free) struct rows rows = {.kind = kind};
    int64_t next_row = 1;

    VECTOR_FOREACH(block, &verification->segment.blocks) {
        const char *fault = NULL;

        if (block->kind != kind)
            continue;
        if (block->first_row != next_row)
            fault = "does not follow the one before";
        else if (!block_unpack(block, &verification->codec, &rows))
            fault = "is damaged";
        else if (kind == BLOCK_SAMPLES)
            fault = samples_fault(verification, block, &rows);
        if (fault)
            report(verification, "the block of %s from row %" PRId64 " %s", table_names[kind],
                   block->first_row, fault);
        next_row = block->first_row + block->row_count;
    }
    return next_row - 1;
}

static void verify_contents(struct verification *verification)
{
    const struct segment *segment = &verification->segment;

    for (enum block_kind kind = 0; kind < BLOCK_SAMPLES; kind++)
        verify_table(verification, kind);
    if (verification->faults == 0 && !dictionary_unpack(segment, &verification->dictionary)) {
        report(verification, "its stacks or names refer to rows that are not there");
        dictionary_free(&verification->dictionary);
    }

    int64_t rows = verify_table(verification, BLOCK_SAMPLES);
    if (rows != segment->info.sample_rows)
        report(verification, "it has %" PRId64 " sample rows, and should have %" PRId64, rows,
               segment->info.sample_rows);
    VECTOR_FOREACH(section, &segment->sections)
        if ((uint64_t)section->binary - 1 >= segment->binaries.count)
            report(verification, "a section refers to binary %" PRId64 ", which is not there",
                   section->binary);
}

int segment_verify(const char *stem, string_vector *problems)
{
    struct verification verification = {.stem = stem, .problems = problems};
    struct segment_query query = WHOLE_SEGMENT;
    struct error error;

    query.integrity = true;
    int r = segment_load(stem, &query, &verification.segment, &error);
    if (r < 0 && r != -ENOENT)
        vector_push(problems, xstrdup(error.message));
    if (r < 0)
        return r;

    verify_contents(&verification);
    segment_free(&verification.segment);
    dictionary_free(&verification.dictionary);
    block_codec_free(&verification.codec);
    return verification.faults > 0 ? -EBADMSG : 0;
}
