/* The selection as a store of its own, in one file: see segment/archive.h. */
#include "export/format.h"
#include "segment/archive.h"

static int add_excerpt(void *context, const struct segment *excerpt, struct error *error)
{
    CLEANUP(buffer_free) struct buffer member = {0};

    return archive_add(&member, excerpt, error) ?: output_copy(context, member.data, member.size, error);
}

static int store_write(const struct export_request *request, struct error *error)
{
    int r = cursor_visit_excerpts(request->cursor, add_excerpt, request->output, error);

    if (cursor_selection(request->cursor)->frames != FRAMES_ALL)
        cursor_note(request->cursor, "a store keeps whole stacks; give --frames when you read it");
    if (r == 0)
        archive_end(&request->output->buffer);
    return r;
}

const struct format store_format = {
    .name = "store",
    .content_type = "application/octet-stream",
    .needs_segments = true,
    .shows_heap = true,
    .write = store_write,
};
