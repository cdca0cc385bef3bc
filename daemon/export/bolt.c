/* BOLT's .fdata without branch records: the line "no_lbr EVENT:", then "1 SYMBOL HEX_OFFSET SAMPLES" for
 * each sampled instruction. BOLT ignores, without a word, a row whose symbol it does not know. */
#include <inttypes.h>

#include "export/format.h"
#include "export/leaf_profile.h"

static bool has_symbol(const struct leaf *leaf)
{
    const struct function *function = leaf_function(leaf);

    return function->named && function->start != 0 && leaf->location->address >= function->start;
}

/* BOLT knows a local symbol as NAME/N, numbering those of one name in order of address. */
static void add_row(struct buffer *text, const struct leaf *leaf)
{
    const struct function *function = leaf_function(leaf);

    buffer_add_text(text, "1 ");
    for (const char *next = function->linkage_name; *next; next++) {
        if (*next == ' ' || *next == '\\')
            buffer_add_byte(text, '\\');
        buffer_add_byte(text, (uint8_t)*next);
    }
    if (function->local > 0)
        buffer_printf(text, "/%" PRIu32, function->local);
    buffer_printf(text, " %" PRIx64 " %" PRIu64 "\n", leaf->location->address - function->start,
                  leaf->samples);
}

static int check_symbols(const struct leaf_profile *profile, struct cursor *cursor, struct error *error)
{
    uint64_t unnamed = 0;

    if (profile->binary->address_kind != ADDRESS_VIRTUAL)
        return error_set(
            error, -ENODATA,
            "the bolt format needs the link-time addresses of an ELF file, and the samples in %s "
            "have none; record it, or import perf.data where the file can be read",
            profile->binary->path);
    VECTOR_FOREACH(leaf, &profile->leaves)
        unnamed += has_symbol(leaf) ? 0 : leaf->samples;
    if (unnamed == profile->samples)
        return error_set(error, -ENODATA,
                         "the bolt format needs symbols, and %s has none; record it unstripped",
                         profile->binary->path);
    if (unnamed > 0)
        cursor_note(cursor, "left out %" PRIu64 " of %" PRIu64 " samples, which lie in no symbol", unnamed,
                    profile->samples);
    return 0;
}

static int bolt_write(const struct export_request *request, struct error *error)
{
    CLEANUP(leaf_profile_free) struct leaf_profile profile = {0};
    struct buffer *text = &request->output->buffer;
    int r = leaf_profile_read(&profile, request->cursor, "bolt", error);

    if (r >= 0)
        r = check_symbols(&profile, request->cursor, error);
    if (r < 0)
        return r;

    buffer_printf(text, "no_lbr %s:\n", cursor_survey(request->cursor)->events[0]->name);
    VECTOR_FOREACH(leaf, &profile.leaves) {
        if (!has_symbol(leaf))
            continue;
        add_row(text, leaf);
        r = output_drain(request->output, error);
        if (r < 0)
            return r;
    }
    return 0;
}

const struct format bolt_format = {
    .name = "bolt",
    .content_type = "text/plain; charset=utf-8",
    .one_event = true,
    .of_instructions = true,
    .write = bolt_write,
};
